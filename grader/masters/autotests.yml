# What nbgrader makes of an AUTOTEST line, in a course that has no autotests.yml of its own.
python3:
  setup: "from hashlib import sha1"
  hash: 'sha1({{snippet}}.encode() + b"{{salt}}").hexdigest()'
  dispatch: "type({{snippet}})"
  normalize: "str({{snippet}})"
  check: 'assert {{snippet}} == """{{value}}""", """{{message}}"""'
  templates:
    default:
      - {test: "type({{snippet}})", fail: "{{snippet}} has the wrong type."}
      - {test: "{{snippet}}", fail: "{{snippet}} has the wrong value."}
    float: &number
      - {test: "round(float({{snippet}}), 2)", fail: "{{snippet}} has the wrong value."}
    numpy.float64: *number
