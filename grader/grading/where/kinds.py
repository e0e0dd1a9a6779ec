"""The kinds of slip, in the words that a student is told."""

SIGN, OPERATOR, COMPARISON, CONDITION = "a sign", "an operator", "a comparison", "a condition"
CONSTANT, VARIABLE, FUNCTION, ARGUMENT = "a constant", "a variable", "a function", "an argument"
AXIS, TRANSPOSE, TERM, EXTRA = "an axis", "a transpose", "a term or a factor", "a step too many"
MISSING, INDENTATION, RESULT = "a missing step", "the indentation", "what is returned"
INDEX, BRACKETS, COPY = "an index or a bound", "the brackets", "a missing copy"
