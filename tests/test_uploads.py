"""Work that is renamed, repacked or split across uploads gets its marks, or goes to staff."""

import json
import random

import pytest
from downloads import (
    CORRELATE,
    HALF,
    JPEG,
    OTHER_SCALE,
    PNG,
    RIGHT,
    SCALE,
    put,
    tarred,
    under,
    zipped,
)
from msgspec import structs

from grader.authoring.build import generate, update_assignment
from grader.authoring.init import create_course
from grader.gradebook import Gradebook
from grader.model.course import Problem
from grader.model.records import Submission, answer_files
from grader.submissions import apply_choices, combine, doubts, read_submission

WRONG = RIGHT | {"scale.py": OTHER_SCALE}
WITH_HELPER = SCALE.replace("np.std", "tools.spread").replace("import numpy", "import tools, numpy")
TOOLS = "import numpy as np\n\nspread = np.std\n"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    return create_course(tmp_path_factory.mktemp("course"))


@pytest.fixture
def send(course, tmp_path_factory):
    def send(*uploads, course=course):
        folder = tmp_path_factory.mktemp("uploads")
        paths = [put(folder / str(number), files) for number, files in enumerate(uploads)]
        return combine([read_submission("s", path, course) for path in paths], course)

    return send


def texts(submission):
    return {
        name: raw.decode() for name, raw in submission.code.items() if name not in submission.spare
    }


def answers(submission):
    return [submission.files[name] for name in answer_files("bounds", submission.files)]


def notebook(*sources):
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in sources]})


def test_a_later_upload_replaces_its_files_and_keeps_the_others(send, course):
    work = send({"code.zip": zipped(WRONG)}, {"proofs.pdf": "%PDF"}, HALF)
    assert (texts(work), answers(work), work.unreadable) == (RIGHT, [b"%PDF"], "")
    assert work.notes == (
        "From upload 1 of 3: correlate.py.",
        "From upload 2 of 3: proofs.pdf.",
        "From upload 3 of 3: scale.py.",
    )
    assert not doubts(work, course.coding, ["bounds"], course)


def test_an_answer_is_replaced_only_by_the_same_file(send):
    work = send({"1.pdf": "one", "2.pdf": "two"}, {"3.pdf": "three"}, {"hw/1.pdf": "again"})
    assert answers(work) == [b"again", b"three", b"two"]
    assert len(answers(send({"bounds.md": "Mine."}, {"README.md": "Hence it runs."}))) == 2


def test_a_stub_does_not_replace_work(send, course):
    assert texts(send(RIGHT, course.stubs() | {"bounds.md": "So."})) == RIGHT


def test_a_changed_helper_that_a_later_upload_undoes_is_kept_for_staff(send, course):
    work = send(RIGHT | {"util.py": "SIZE = 1"}, {"util.py": course.stubs()["util.py"]})
    assert texts(work) == RIGHT
    assert [doubt.path for doubt in doubts(work, ["scale"], [], course)] == ["util.py"]


def test_a_later_notebook_may_be_scratch_unless_it_is_a_new_edition(send, course):
    def doubted(first, later):
        return [doubt.path for doubt in doubts(send(first, later), ["scale"], [], course)]

    right, wrong = notebook(SCALE), notebook(OTHER_SCALE)
    assert doubted(RIGHT, {"proof.ipynb": wrong}) == ["scale.py"]
    assert doubted({"hw1.ipynb": right}, {"try.ipynb": wrong}) == ["hw1.ipynb"]
    assert doubted({"hw1.ipynb": right}, {"HW1_final.ipynb": wrong}) == []
    assert doubted(WRONG, {"proof.ipynb": wrong}) == []


def test_helpers_and_settings_may_come_before_or_after_their_code(send):
    code = {"scale.py": f"{WITH_HELPER}open('conf/my.json')"}
    whole = code | {"tools.py": TOOLS, "conf/my.json": "{}"}
    assert texts(send({"tools.py": TOOLS}, code, {"my.json": "{}"})) == whole
    assert texts(send(whole | {"tools.py": "spread = 1"}, {"tools.py": TOOLS})) == whole


@pytest.mark.parametrize("bad", [{"hw.zip": "PK\3\4"}, {"scale.py": "#" * 2**22}])
def test_an_upload_that_cannot_be_read_matters_only_if_points_are_lost(send, course, bad):
    assert send(bad).unreadable
    for work in send(bad, RIGHT), send(RIGHT, bad):
        assert (texts(work), work.unreadable) == (RIGHT, "")
        assert not doubts(work, [], [], course)
        (doubt,) = doubts(work, ["scale"], [], course)
        assert next(iter(bad)) in doubt.reason and not doubt.parts


@pytest.mark.parametrize(
    "other", [{"scale_final.py": SCALE}, {"z/scale.py": SCALE}, {"a.ipynb": notebook(SCALE)}]
)
def test_staff_use_a_file_or_ignore_it(send, course, other):
    work = send(WRONG | other)
    (doubt,) = doubts(structs.replace(work, files={}), ["scale"], [], course)
    assert (doubt.path, list(doubt.parts)) == (*other, ["scale.py"])
    for parts, expected in (["scale.py"], b"np.std"), ([], b"np.var"):
        chosen = apply_choices(work, {doubt.key: parts}, course)
        assert expected in chosen.code["scale.py"] and not chosen.unreadable
        assert not doubts(chosen, course.coding, ["bounds"], course)


def test_a_chosen_file_brings_its_helpers(send, course):
    work = send({"hw.py": WITH_HELPER, "tools.py": TOOLS, "Ada.docx": b"\xd0\xcf\x11\xe0"})
    found = doubts(work, course.coding, ["bounds"], course)
    choices = {doubt.key: list(doubt.parts) for doubt in found if doubt.path != "tools.py"}
    chosen = apply_choices(work, choices, course)
    assert chosen.files.keys() == {"scale.py", "tools.py", "written/all.docx"}


def test_a_helper_that_was_never_touched_is_the_courses_current_one(toy, send):
    old = toy.stubs()["util.py"]
    stored = Submission(student="s", files={"scale.py": SCALE.encode(), "util.py": old})
    for mended in "skiprows=2", "skiprows=3":
        (toy.solutions / "src/util.py").write_bytes(old + f"\n\n{mended}\n".encode())
        update_assignment(toy, generate(toy))
    resaved = old.replace(b"    ", b"\t").replace(b"\n", b" \r\n")
    assert texts(send(HALF | {"util.py": resaved}, course=toy)) == HALF
    assert texts(combine([stored], toy)) == HALF
    assert "util.py" in send(HALF | {"util.py": old + b"mine = 1"}, course=toy).code


def test_pack_takes_pictures_and_names_what_would_not_count(grader, toy):
    put(toy.assignment, under("src/", WRONG | {"scale_final.py": SCALE}) | {"scans/1.jpg": JPEG})
    put(toy.root, {"holiday.jpg": JPEG + b"private"})
    said = " ".join(grader("pack", cwd=toy.root).stdout.split())
    assert "scale_final.py may be scale.py" in said and "Not packed: holiday.jpg" in said
    assert answers(read_submission("s", toy.root / "submission.zip", toy)) == [JPEG]


LAYERS = "from . import ops\n\n\ndef forward(x):\n    pass\n\n\ndef backward(x):\n    pass\n"
DONE = LAYERS.replace("pass", "return ops.run(x)")


@pytest.fixture(scope="module")
def nets(course, tmp_path_factory):
    """A course whose two problems share a module of a package."""
    stubs = {"nets/__init__.py": "", "nets/layers.py": LAYERS, "nets/util.py": "def pad(x): 1\n"}
    root = put(tmp_path_factory.mktemp("nets"), under("assignment/src/", stubs))
    problems = {
        name: Problem(title=name, file="nets/layers.py", names=(name,))
        for name in ("forward", "backward")
    }
    return structs.replace(course, root=root, problems=problems)


@pytest.mark.parametrize("folder", ["", "assignment/src/", "me/hw1-main/assignment/src/"])
def test_a_package_comes_whole_from_any_depth(send, nets, folder):
    own = {"nets/layers.py": DONE, "nets/ops.py": "run = abs"}
    others = {"other/util.py": "y = 2", "other/__init__.py": "z = 3", "other/layers.py": "w = 4"}
    work = send(under(folder, nets.stubs() | own | others | {"nets/a/b.py": "x = 1"}), course=nets)
    assert texts(work) == own and "nets/a/b.py" in work.code


def test_a_module_of_a_package_may_be_handed_in_loose(send, nets):
    work = send({"layers-1.py": DONE, "ops.py": "run = abs"}, course=nets)
    assert texts(work) == {"nets/layers.py": DONE, "nets/ops.py": "run = abs"}


def test_other_versions_of_a_module_of_a_package_go_to_staff(send, nets):
    first, second = LAYERS.replace("pass", "return 1", 1), LAYERS[:-5] + "return 2\n"
    beside = send({"nets/layers.py": first, "nets/new.py": DONE}, course=nets)
    assert [doubt.path for doubt in doubts(beside, ["backward"], [], nets)] == ["nets/new.py"]
    replaced = send({"layers.py": first}, {"layers.py": second}, course=nets)
    assert doubts(replaced, ["forward"], [], nets)


def test_a_notebook_with_one_problem_of_a_shared_file_goes_to_staff(send, nets):
    files = {"nets/layers.py": DONE, "try.ipynb": notebook("def backward(x):\n    return 1")}
    found = doubts(send(files, course=nets), ["backward"], [], nets)
    assert [doubt.path for doubt in found] == ["try.ipynb"]


def test_unrelated_files_are_no_part_of_a_shared_file_that_is_half_done(send, nets):
    rest = {"nets/fast_layers.py": "def quick(x): return 1", "nets/built.c": "int main;"}
    files = {"nets/layers.py": LAYERS.replace("pass", "return 1", 1)} | rest
    work = send(files | {"a.zip": zipped(files), "Train.py": "def go(): 1"}, course=nets)
    assert not doubts(work, nets.coding, [], nets)


def scattered(seed, course):
    """The uploads of a student whose last version of everything is right."""
    chance = random.Random(seed)
    uploads = [{} for _ in range(chance.randint(1, 3))]
    work = RIGHT | chance.choice([{}, {"scale.py": WITH_HELPER, "tools.py": TOOLS}])
    proofs = {"bounds.md": "By Cauchy.", "IMG_1.jpg": JPEG, "bounds.png": PNG, "me.pdf": "%PDF"}
    work |= [chance.choice(list(proofs.items()))]
    for name, content in work.items():
        stem, ending = name.split(".")
        new = f"{stem}{chance.choice(['', '', '-1', ' (2)', ' copy'])}.{ending}"
        if name in RIGHT and chance.random() < 0.4:
            new = chance.choice([f"{stem}_v2.py", f"{name}.txt", stem, f"q{len(stem)}.py"])
        elif name in RIGHT and chance.random() < 0.2:
            new, content = stem + chance.choice([".ipynb", ".json"]), notebook(content)
        elif name not in RIGHT and ending != "py" and chance.random() < 0.3:
            new = chance.choice([stem, f"{name}.txt"]) if ending != "md" else "answers.txt"
        place = chance.randrange(len(uploads))
        uploads[place][chance.choice(["", "", "src/", "Data/", "output/", "a/b/"]) + new] = content
        if name in RIGHT and chance.random() < 0.4:  # An older version, or the stub.
            older = RIGHT[name].replace("return ", "return 2 * ")
            older = chance.choice([older, course.stubs()[name]])
            uploads[chance.randint(0, place)].setdefault(name, older)
    for files in filter(None, uploads):
        for number in range(chance.randint(0, 2)):
            packed = chance.sample(sorted(files), chance.randint(1, len(files)))
            archive = chance.choice([zipped, tarred])({name: files.pop(name) for name in packed})
            folder = chance.choice(["", "data/"])
            files[f"{folder}hw{number}{chance.choice(['.zip', '.tgz', '.pdf', ''])}"] = archive
    return [files for files in uploads if files]


def test_a_scattered_submission_is_whole_or_goes_to_staff(send, course):
    whole = 0
    for seed in range(400):
        work = send(*scattered(seed, course))
        code = texts(work)
        scale = code.get("scale.py", "")
        right = {
            "scale": "return centred /" in scale and ("tools" not in scale or "tools.py" in code),
            "correlate": "return scores.T" in code.get("correlate.py", ""),
        }
        lost = [name for name in right if not right[name]]
        whole += not lost
        offered = {part for doubt in doubts(work, lost, [], course) for part in doubt.parts}
        assert offered >= {f"{name}.py" for name in lost}, seed
        assert answers(work), seed
    assert whole > 100


SECOND = "def standardise(table):\n    return table"
CASES = {
    "proofs later": [{"code.zip": zipped(RIGHT)}, {"proofs.pdf": "%PDF"}],
    "one file mended": [WRONG, HALF],
    "photographed": [RIGHT | {"IMG_0412.jpg": JPEG}],
    "tar beside a PDF": [{"code.tar.gz": tarred(RIGHT), "proofs.pdf": "%PDF"}],
    "notebook as JSON": [{"hw.json": notebook(SCALE + CORRELATE), "proofs.pdf": "%PDF"}],
    "final beside old": [WRONG | {"scale_final.py": SCALE}],
    "tidy and wrong": [WRONG | {"plot.png": PNG, "output/a.txt": "1", "scale.py~": SCALE}],
    "two answers": [
        {"correlate.py": CORRELATE, "hw.ipynb": notebook(f"# YOUR CODE HERE\n{SCALE}", SECOND)}
    ],
}


@pytest.fixture(scope="module")
def grades(grader, course, tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    students = CASES | {f"seed {seed}": scattered(seed, course) for seed in range(20)}
    for number, (name, uploads) in enumerate(students.items()):
        for minute, files in enumerate(uploads):
            put(folder / f"in/{number}-9 - {name} - Jan 20, 2027 101{minute} PM", files)
    done = grader("grade", folder / "in", "--out", folder / "out", "--jobs", 1, cwd=course.root)
    assert (folder / "out/grades.csv").exists(), done.stderr
    with Gradebook(folder / "out", course) as book:
        return {grade.name: grade for grade in book.grades()}


def has_full_marks(grade):
    return grade.score == 12 and not grade.doubts


def test_no_score_is_quietly_lower(grades):
    assert len(grades) == len(CASES) + 20
    for name, grade in grades.items():
        if name.startswith("seed"):
            assert has_full_marks(grade) or (grade.doubts and grade.unsettled), name


@pytest.mark.parametrize("name", list(CASES)[:5])
def test_all_that_is_handed_in_counts(grades, name):
    assert has_full_marks(grades[name])
    assert grades[name].pending == (() if name == "one file mended" else ("bounds",))


def test_only_a_file_that_could_be_the_work_holds_a_grade_back(grades):
    assert "scale_final.py" in " ".join(grades["final beside old"].unsettled)
    tidy = grades["tidy and wrong"]
    assert tidy.score < 12 and not tidy.doubts


def test_a_doubt_leaves_only_its_own_problem_without_a_score(grades):
    grade = grades["two answers"]
    assert grade.status == "needs-attention" and "two answers for `standardise`" in grade.reason
    assert [grade.problems[name].score for name in ("scale", "correlate")] == [None, 6]


def test_a_mended_helper_reaches_stored_work_with_no_download(grader, toy, tmp_path):
    def scores(*source):
        assert grader("build", cwd=toy.root).returncode == 0
        grader("grade", *source, "--jobs", 1, cwd=toy.root)
        with Gradebook(toy.root / "reports", toy) as book:
            return [grade.score for grade in book.grades()]

    helper = toy.solutions / "src/util.py"
    sound = helper.read_text() + "\n\ndef spread(table, axis):\n    return np.std(table, axis)\n"
    helper.write_text(sound.replace("table, axis)\n", "table, axis, ddof=1)\n"))
    code = RIGHT | {"scale.py": WITH_HELPER.replace("tools", "util")}
    put(tmp_path / "class/packed", code | {"util.py": helper.read_text()})
    assert scores(tmp_path / "class") < [12]
    helper.write_text(sound)
    assert scores() == [12]
