"""PyTorch, JAX and scikit-learn in the sandbox."""

import pytest
from small import failures, grade, outcomes, with_packages

pytestmark = pytest.mark.slow


def test_a_pytorch_model_is_built_trained_and_checked_by_its_gradients(make):
    code = """
        import torch
        from torch import nn
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(3, 1, dtype=torch.float64)
            def forward(self, x): return torch.tanh(self.layer(x))
        def cube(x): return x ** 3
        def step(model, optimiser, loss, x, y):
            optimiser.zero_grad(); value = loss(model(x), y); value.backward(); optimiser.step()
            return value.item()
        def halve(x): x /= 2
        def error(p, y): p -= y; return p.square().mean()
        def draw(dtype): return torch.randn(2, dtype=dtype, device=torch.device("cpu"))
        def loaded(path):
            torch.save(torch.ones(2), "saved.pt")
            data = torch.utils.data.TensorDataset(torch.load("saved.pt"))
            return len(list(torch.utils.data.DataLoader(data, shuffle=True)))
    """
    checks = """
        import torch
        x = torch.linspace(-1, 1, 12, dtype=torch.float64).reshape(4, 3)
        y = x[:, :1] / 2
        @one
        def test_gradients(student):
            net = student.work.Net()
            net(x).square().sum().backward()
            weight, bias = (p.detach().clone().requires_grad_() for p in net.parameters())
            torch.tanh(x @ weight.T + bias).square().sum().backward()
            expect(net.layer.weight.grad, "the gradient").close_to(weight.grad)
            assert torch.autograd.gradcheck(student.work.cube, x[0].clone().requires_grad_())
        @one
        def test_trained_by_the_check(student):
            net = student.work.Net()
            optimiser = torch.optim.SGD(net.parameters(), lr=0.3)
            for _ in range(60):
                optimiser.zero_grad()
                (loss := (net(x) - y).square().mean()).backward()
                optimiser.step()
            assert loss < 0.01
        @one
        def test_trained_by_the_student(student, reference):
            weights = []
            for step in student.work.step, reference.work.step:
                torch.manual_seed(1)
                model = torch.nn.Linear(3, 1, dtype=torch.float64)
                optimiser = torch.optim.Adam(model.parameters(), lr=0.1)
                for _ in range(3):
                    step(model, optimiser, lambda a, b: (a - b).square().mean(), x, y)
                weights.append(model.weight)
            expect(weights[0], "the weights").close_to(weights[1])
        @one
        def test_layers_and_modes(student):
            net = student.work.Net()
            assert isinstance(net, torch.nn.Module) and isinstance(net.layer, torch.nn.Linear)
            assert not isinstance(net, torch.nn.Linear)
            with torch.no_grad():
                assert not net(x).requires_grad
        @one
        def test_a_computed_tensor_may_be_overwritten(student):
            w = torch.ones(2, requires_grad=True)
            student.work.error(w + 2, torch.ones(2)).backward()
            expect(w.grad, "the gradient").close_to([2, 2])
        @one
        def test_tensors(student, reference):
            student.work.halve(own := torch.ones(2, dtype=torch.bfloat16))
            expect(own, "it").equals(torch.full((2,), 0.5))
            drawn = student.work.draw(torch.float16)
            expect(drawn, "it", exact_type=True).equals(reference.work.draw(torch.float16))
            assert student.work.loaded("") == 2
    """
    detached = code.replace("torch.tanh(self.layer(x))", "torch.tanh(self.layer(x)).detach()")
    unstepped = code.replace("; optimiser.step()", "")
    hog = code.replace("x /= 2", "torch.ones(1 << 30)")
    found = grade(make(code, checks, with_packages("torch")), code, detached, unstepped, hog)
    assert [failures(result) for result in found] == [
        [],
        ["gradients", "trained_by_the_check"],
        ["trained_by_the_student"],
        ["tensors"],
    ]
    assert outcomes(found[3])[-1] == "memory"


def test_jax_compiles_and_differentiates(make):
    code = """
        import jax, jax.numpy as jnp
        slope = jax.jit(jax.grad(lambda x: jnp.sum(x ** 2)))
        def first(x): return x.at[0].set(5)
        def draw(key): return jax.random.normal(key, (2,))
    """
    checks = """
        import jax, jax.numpy as jnp
        x = jnp.arange(3.0)
        @one
        def test_gradient(student):
            expect(student.work.slope(x), "it").close_to(2 * x)
            expect(student.work.first(student.work.slope(x)), "it").close_to([5, 2, 4])
        @one
        def test_key(student):
            key = jax.random.key(3)
            expect(student.work.draw(key), "it").close_to(jax.random.normal(key, (2,)))
    """
    found = grade(make(code, checks, with_packages("jax")), code, code.replace("** 2", "** 3"))
    assert [failures(result) for result in found] == [[], ["gradient"]]


def test_scikit_learn_works_with_any_number_of_jobs(make):
    code = """
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import cross_val_score
        def f(x, y):
            return cross_val_score(RandomForestClassifier(5, n_jobs=1), x, y, n_jobs=1).mean()
        def fit(model, x, y): return model.fit(x, y)
    """
    checks = """
        from sklearn.linear_model import LinearRegression
        x = np.arange(40.0)[:, None]
        @one
        def test_f(student):
            assert student.work.f(x, x[:, 0] > 19) > 0.8
            model = student.work.fit(LinearRegression(), x, 2 * x[:, 0])
            expect(model.coef_, "the slope").close_to([2])
    """
    many = code.replace("n_jobs=1", "n_jobs=-1")
    found = grade(make(code, checks, with_packages("sklearn")), many, many.replace("-1", "2"))
    assert [failures(result) for result in found] == [[], []]
