"""From a Submission to a Result.

    pool -> worker (an Engine) -> pytest, for the public and for the hidden checks
                                    `-> a fork for each file of checks, which has collected it
                                          `-> a fork for each run of those checks, on one child

Nothing that a run does to the checks' own state outlives its fork. `problem.grade_problem` decides
which runs a problem needs.
"""
