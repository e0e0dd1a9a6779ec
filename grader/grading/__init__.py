"""From a Submission to a Result.

    pool -> worker (an Engine) -> pytest, which has collected the public or the hidden checks
                                    `-> a fork for each run of checks, with one child

Nothing that a run does to the checks' own state outlives its fork. `runner.Runner.run_all` decides
which runs a submission needs.
"""
