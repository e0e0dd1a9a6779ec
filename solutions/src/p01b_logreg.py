import numpy as np
import util
from linear_model import LinearModel


def main(train_path, eval_path, pred_path):
    """Problem 1(b): fit logistic regression, and save its predictions for the evaluation set.

    Args:
        train_path: The CSV file to train on.
        eval_path: The CSV file to predict.
        pred_path: Where to save the predictions, one on each line.
    """
    x_train, y_train = util.load_dataset(train_path, add_intercept=True)

    # *** START CODE HERE ***
    model = LogisticRegression()
    model.fit(x_train, y_train)

    x_eval, y_eval = util.load_dataset(eval_path, add_intercept=True)
    np.savetxt(pred_path, model.predict(x_eval))
    util.plot(x_eval, y_eval, model.theta, f"{pred_path}.png")
    # *** END CODE HERE ***


class LogisticRegression(LinearModel):
    """Logistic regression, fitted by Newton's method."""

    def fit(self, x, y):
        """Minimise the logistic loss from theta = 0, and keep the result in `self.theta`.

        Stop once the L1 norm of a step is below `self.eps`, or after `self.max_iter` steps.

        Args:
            x: The examples, shape (m, n), with the intercept's column of ones.
            y: Their labels, 0 or 1, shape (m,).
        """
        # *** START CODE HERE ***
        m, n = x.shape
        self.theta = np.zeros(n)

        for _ in range(self.max_iter):
            h = 1 / (1 + np.exp(-x @ self.theta))
            gradient = x.T @ (h - y) / m
            hessian = (x.T * (h * (1 - h))) @ x / m
            step = np.linalg.solve(hessian, gradient)
            self.theta = self.theta - step
            if np.abs(step).sum() < self.eps:
                break
        # *** END CODE HERE ***

    def predict(self, x):
        """Return the probability that y = 1 for each row, shape (m,).

        Args:
            x: The examples, shape (m, n), with the intercept's column of ones.
        """
        # *** START CODE HERE ***
        logits = x @ self.theta
        return 1 / (1 + np.exp(-logits))
        # *** END CODE HERE ***
