"""Submissions and downloads for the course that `grader init` makes, written from descriptions."""

import base64
import csv
import io
import tarfile
import zipfile
from datetime import date

from grader.authoring.init import TEMPLATE

SCALE = (TEMPLATE / "solutions/src/scale.py").read_text()
CORRELATE = (TEMPLATE / "solutions/src/correlate.py").read_text()
RIGHT = {"scale.py": SCALE, "correlate.py": CORRELATE}
HALF = {"scale.py": SCALE}
OTHER_SCALE = SCALE.replace("np.std", "np.var")
PNG = bytes.fromhex(  # One pixel.
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
)
# A red square of 64 pixels, as a phone would store it.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAVZtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAACJpbG9jAAAAAERAAAEAAQAAAAABegABAAAAAAAAABoAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABo"
    "dmMxAAAAAA5waXRtAAAAAAABAAAA1mlwcnAAAAC3aXBjbwAAAHhodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEA"
    "GEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqSSmubgIaDAgAAAMAyAAA"
    "AwAIQGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAABBwaXhpAAAAAAMI"
    "CAgAAAAXaXBtYQAAAAAAAAABAAEEgQIDBAAAACJtZGF0AAAAFigBrxmA93yFN//3+Mf9fav+KQV4tHA="
)
JPEG = b"\xff\xd8\xff\xe0\0\x10JFIF\0"


def tarred(files, compression="gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            raw = content.encode() if isinstance(content, str) else content
            member = tarfile.TarInfo(name)
            member.size = len(raw)
            archive.addfile(member, io.BytesIO(raw))
    return buffer.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def put(path, files):
    """Writes `files` as a zip if that is what `path` names, and otherwise as a folder."""
    for name, content in ({"": zipped(files)} if path.suffix == ".zip" else files).items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def under(prefix, files):
    return {prefix + name: content for name, content in files.items()}


NO_TEXT = "There is no student submission text data for this assignment."


def receipt(name, files, zone="UTC", comment="There are no student comments for this assignment."):
    listed = "".join(f"\tOriginal filename: {old}\n\tFilename: {new}\n\n" for old, new in files)
    return (
        f"Name: {name}\nAssignment: HW_1\nDate Submitted: Monday, March 2, 2026 1:05:09 PM {zone}\n"
        f"Current Grade: Needs Grading\n\nSubmission Field:\n{NO_TEXT}\n\nComments:\n{comment}\n\n"
        f"Files:\n{listed}"
    )


def attempt(user, name, time, files, **about):
    prefix = f"HW_1_{user}_attempt_{time}"
    pairs = [(file, f"{prefix}_{file}") for file in files]
    text = receipt(f"{name} ({user})", pairs, **about)
    return {f"{prefix}.txt": text} | under(f"{prefix}_", files)


# In each, Ada is right, Bo has done half, Cy cannot be read and Di has an answer to be marked.
ANSWERED = RIGHT | {"bounds.md": "By Cauchy-Schwarz."}
UNREAD = {"work.rar": "Rar!"}

CANVAS = {
    "quillada_4101_88001_scale-1.py": SCALE,
    "quillada_4101_88002_correlate.py": CORRELATE,
    "okorobo_LATE_4102_88007_hw1.zip": zipped(HALF),
    "samplecy_4103_88008_work.rar": "Rar!",
    "sampledi_4104_88009_hw1.zip": zipped(ANSWERED),
}
CANVAS_BOOK = """\
Student,ID,SIS User ID,SIS Login ID,Section,HW 0 (5500),HW 1 (5501),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,50.00,(read only)
"Quill, Ada",4101,001,aquill,A,5.00,,100
"Okoro, Bo",4102,002,bokoro,A,4.00,,80
"Sample, Cy",4103,003,cy,A,3.00,17.00,60
"Sample, Di",4104,004,di,A,3.00,18.00,60
"Sample, Ed",4105,005,ed,A,3.00,19.00,60
"Student, Test",4199,,0a1b,A,,,
"""

MOODLE = (
    under("Ada Quill_7301_assignsubmission_file/", RIGHT)
    | under("Bo Okoro_7302_assignsubmission_file_", HALF)
    | under("Cy Sample_7303_assignsubmission_file_/", UNREAD)
    | under("Di Sample_7304_assignsubmission_file/", ANSWERED)
    | {"Di Sample_7304_assignsubmission_onlinetext/onlinetext.html": "<p>Attached</p>"}
)
MOODLE_BOOK = """\
Identifier,Full name,Group,Status,Grade,Maximum Grade,Grade can be changed,\
Last modified (submission),Last modified (grade),Feedback comments
Participant 7301,Ada Quill,Team Red,Submitted,,50.00,Yes,"Monday, 2 March 2026, 1:05 PM",-,
Participant 7302,Bo Okoro,Team Red,Submitted,,50.00,Yes,"Tuesday, 3 March 2026, 9:00 AM",-,See me
Participant 7303,Cy Sample,,Submitted,17.00,50.00,Yes,"Monday, 2 March 2026, 1:05 PM",-,
Participant 7304,Di Sample,,Submitted,18.00,50.00,Yes,"Monday, 2 March 2026, 1:05 PM",-,
Participant 7305,Ed Sample,,No submission,19.00,50.00,Yes,-,-,
"""

BLACKBOARD = (
    attempt("a_quill", "Ada Quill", "2026-03-01-09-00-00", {"scale.py": OTHER_SCALE})
    | attempt("a_quill", "Ada Quill", "2026-03-02-13-05-09", RIGHT)
    | attempt("bokoro", "Bo Okoro", "2026-03-03-09-00-00", HALF)
    | attempt("cy", "Cy Sample", "2026-03-02-13-05-09", UNREAD)
    | attempt("di", "Di Sample", "2026-03-02-13-05-09", ANSWERED)
)
BLACKBOARD_BOOK = """\
"Last Name","First Name","Username","Total [Total Pts: up to 55 Score] |55010",\
"HW 1 [Total Pts: 50 Score] |55012"
"Quill","Ada","a_quill","5",""
"Okoro","Bo","bokoro","4","Needs Grading"
"Sample","Cy","cy","3","17"
"Sample","Di","di","3","18"
"Sample","Ed","ed","3","19"
"""

BRIGHTSPACE = (
    {"60311-9042 - Ada Quill - Mar 2, 2026 1120 AM/scale.py": OTHER_SCALE, "index.html": "<p>"}
    | under("60311-9042 - Ada Quill - Mar 2, 2026 105 PM/", RIGHT)
    | under("60312-9042 - bokoro Bo Okoro - Mar 3, 2026 900 AM - ", HALF)
    | under("60313-9042 - Cy Sample - Mar 2, 2026 1205 AM/", UNREAD)
    | under("60314-9042 - Di Sample - Mar 2, 2026 1205 PM/", ANSWERED)
)
BRIGHTSPACE_BOOK = """\
OrgDefinedId,Username,Last Name,First Name,HW 1 Points Grade <Numeric MaxPoints:50 Weight:5>,\
End-of-Line Indicator
#001,#aquill,Quill,Ada,,#
#002,#bokoro,Okoro,Bo,,#
#003,#cy,Sample,Cy,17,#
#004,#di,Sample,Di,18,#
#005,#ed,Sample,Ed,19,#
"""

GRADESCOPE = under(
    "assignment_771_export/",
    under("submission_90011/", RIGHT)
    | under("submission_90012/", HALF)
    | {
        "submission_metadata.yml": """\
---
submission_90011:
  :submitters:
  - {":name": Ada Quill, ":sid": '001', ":email": ada@example.edu}
  - :name: Cy Sample
    :sid:
    :email: cy@example.edu
  :created_at: 2026-03-02 13:05:09.123456000 Z
  :score: 0.0
submission_90012:
  :submitters:
  - :name: Bo Okoro
    :sid: 2
    :email: bo@example.edu
  :created_at: 2026-03-03 01:00:00.000000000 -08:00
"""
    },
)


def worksheet(*rows, columns=("Due date",)):
    """As Moodle 4.5 writes it. A row is an id, a name, a status, a time and then the `columns`."""
    text = io.StringIO()
    table = csv.writer(text)
    grade = ["Grade", "Maximum Grade", "Grade can be changed"]
    times = ["Last modified (submission)", "Last modified (grade)"]
    table.writerow(["Identifier", "Full name", "Status", *columns, *grade, *times])
    for number, name, status, time, *own in rows:
        about = [f"Participant {number}", name, f"{status} -  - ", *own]
        table.writerow([*about, "", "50.00", "Yes", time, "-"])
    return "\ufeff" + text.getvalue()


def march(day, clock="11:59 PM"):
    return f"{date(2026, 3, day):%A}, {day} March 2026, {clock}"


def set_due(course, due="2026-03-02T23:59:00"):
    """Returns the course, with a due date and 10% off for each day."""
    from grader.model.course import load_course

    path = course.root / "course.toml"
    path.write_text(path.read_text().replace("# due = 2027-01-20T23:59:00", f"due = {due}"))
    return load_course(course.root)
