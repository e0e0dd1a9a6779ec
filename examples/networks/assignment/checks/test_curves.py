def test_it_runs(student):
    """`plot_curves` runs. A person marks what it draws."""
    student.training.plot_curves({0.1: [1.0, 0.9, 0.8], 1.0: [1.0, 0.5, 0.3]})
