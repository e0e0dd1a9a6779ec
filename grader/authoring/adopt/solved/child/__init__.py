"""What runs in the sandbox, beside the solved assignment.

These files are sent there as a package of the program, so they import each other relatively, and
nothing of grader's that the sandbox has not loaded already.

    recording   runs the notebooks and scripts, and keeps each kind of call as a `Case`
    varying     makes other cases from one: fresh values, other shapes, other settings
    judging     says what any right solution gives for a case
    selection   picks the cases that become checks, with the help of mutants
"""
