"""The programs that checks run on: one that all problems share, and each problem's own."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from grader.model.course import Course
from grader.sandbox.host.program import compile_module, make_program
from grader.sandbox.messages import END, Module, Program
from grader.source.imports import module_name
from grader.source.parsing import isolate_errors
from grader.source.script import as_in_kernel, is_script
from grader.submissions.attempted import is_attempted
from grader.submissions.notebook.data_paths import named_alone, with_our_paths
from grader.submissions.notebook.stops import End, computing, ends_of, place_of, spare_statements

Stubs = Mapping[str, bytes]


def shared_program(program: Program, course: Course, stubs: Stubs, skips: bool = True) -> Program:
    """For the pass. A notebook pauses at each problem's place, and `skips` its spare cells."""
    if course.master:
        return _for_master(program, course, stubs)
    if not (notebooks := _notebooks_in(program, course)):
        return replace(program, public=course.reads)
    public, texts = course.public_files(), list(program.files.values())
    for file in notebooks:
        script = program.files[file].decode()
        copies = _copies_of_data(program, file, course, stubs, public)
        program = _with_notebook(program, file, course, stubs, public, skips, start=copies)
        texts += map(str.encode, [with_our_paths(script, public), *named_alone(script, public)])
    code = b" ".join(texts)  # Only the data that it may name is laid out.
    named = (name for name in public if name.partition("/")[0].encode() in code)
    return replace(program, public=tuple(sorted({*named, *course.reads})))


def own_programs(
    program: Program,
    course: Course,
    name: str,
    stubs: Stubs,
    first_skips: bool = True,
    alone_skips: bool = False,
) -> list[Program]:
    """For one problem with no other before it.

    A notebook has one as in the pass, and then one up to each of its answers. Those have every
    cell as a rule, since an answer may use a cell in a way that no name shows.
    """
    if course.master:
        return [shared_program(program, course, stubs)]
    problem, notebooks = course.problems[name], _notebooks_in(program, course)
    program = _with_errors_isolated(program, course, name, stubs)
    if problem.file not in notebooks:
        steps = program.modules.get(problem.module, Module("")).steps
        lines = [step.line for step in steps if not {*problem.names}.isdisjoint(step.names)]
        program = replace(program, judged=frozenset((problem.file, line) for line in lines))
    if not notebooks:
        return [replace(program, public=course.reads)]
    first = shared_program(program, course, stubs, first_skips)
    if not is_attempted(problem, program.files.get(problem.file), stubs.get(problem.file, b"")):
        alone_skips = True  # There is no answer that the slow cells could help.
    alone = replace(shared_program(program, course, stubs, alone_skips), stops={})
    ends = [End(END)]
    for file in notebooks:
        script, stub = program.files[file].decode(), stubs.get(file, b"")
        if file == problem.file:
            ends = ends_of(name, script, stub, course)
            judged = frozenset((file, line) for line in computing(problem, script, stub))
            first, alone = replace(first, judged=judged), replace(alone, judged=judged)
        elif keys := [key for key, other in course.coding.items() if other.file == file]:
            last = max(ends_of(key, script, stub, course)[0].line for key in keys)
            alone = _up_to(alone, file, last)
    at_place = _up_to(first, problem.file, first.stops.get(name, ("", END))[1])
    runs = [replace(_up_to(alone, problem.file, end.line), doubt=end.doubt) for end in ends]
    return [first, *(run for run in runs if run.modules != at_place.modules)]


def reference_program(course: Course) -> Program:
    """For the `reference` fixture. As for a student, a notebook goes on after a cell that fails."""
    folder, files = f"{course.solutions / 'src'}/", course.reference()
    program = make_program(files, course.packages, folder=folder)
    for file in _notebooks_in(program, course):
        program = _with_notebook(
            program, file, course, course.stubs(), course.public_files(), True, folder=folder
        )
        lines = {(file, step.line) for step in program.modules[module_name(file)].steps}
        program = replace(program, quiet=program.quiet | lines)
    return program


def _for_master(program: Program, course: Course, stubs: Stubs) -> Program:
    """Its checks run the cells. As in its own tool, its files replace the student's copies."""
    public = course.public_files()
    helpers = make_program({f: stubs[f] for f in stubs if f not in course.scripts}, course.packages)
    files = {name: raw for name, raw in program.files.items() if name not in public}
    modules = program.modules | helpers.modules
    return replace(program, files=files | helpers.files, modules=modules, public=public)


def _notebooks_in(program: Program, course: Course) -> list[str]:
    """The files that are a notebook, or were taken from one."""
    files = {problem.file for problem in course.coding.values()} | course.scripts.keys()
    return [file for file in sorted(files) if is_script(program.files.get(file, b""))]


def _with_notebook(
    program: Program,
    file: str,
    course: Course,
    stubs: Stubs,
    public: Sequence[str],
    skips: bool,
    start: str = "",
    folder: str = "",
) -> Program:
    script, stub, name = program.files[file].decode(), stubs.get(file, b""), module_name(file)
    source = with_our_paths(script, public)
    source = as_in_kernel(source, start, course.before_each_cell)
    module = compile_module(source.encode(), file, folder, stub if program.watched else None)
    spare = spare_statements(file, script, stub, course)
    left_out = {each.line for each in spare if skips and each.acts and not each.defines}
    steps = [step for step in module.steps if step.line not in left_out]
    stops = {
        key: (name, place_of(key, script, stub, course))
        for key, problem in course.coding.items()
        if problem.file == file
    }
    return replace(
        program,
        modules=program.modules | {name: replace(module, steps=steps, is_notebook=True)},
        stops=program.stops | stops,
        quiet=program.quiet | {(file, line) for line in (1, *(each.line for each in spare))},
        skips=program.skips or bool(left_out),
    )


def _up_to(program: Program, file: str, end: int) -> Program:
    modules = dict(program.modules)
    for name, module in program.modules.items():
        if module.file == file:
            modules[name] = replace(module, steps=[s for s in module.steps if s.line < end])
    return replace(program, modules=modules)


def _copies_of_data(
    program: Program, file: str, course: Course, stubs: Stubs, public: Sequence[str]
) -> str:
    """A line of Python that puts beside the notebook the data that the student expects there."""
    room = (course.limits.scratch_mb << 20) // 2
    given = named_alone(stubs.get(file, b"").decode(), public)
    copies = []
    for name in named_alone(program.files[file].decode(), public):
        path = course.assignment / name
        if name not in given and path.name not in (*program.files, *public) and path.is_file():
            room -= path.stat().st_size
            if room > 0:
                copies.append(f"__import__('shutil').copyfile({name!r}, {path.name!r})")
    return "; ".join(copies)


def _with_errors_isolated(program: Program, course: Course, name: str, stubs: Stubs) -> Program:
    """A syntax error spoils only its own statement, unless the file is this problem's alone."""
    modules = dict(program.modules)
    for key, module in program.modules.items():
        owners = [other for other, problem in course.coding.items() if problem.file == module.file]
        if module.syntax_error and owners != [name]:
            source = isolate_errors(program.files[module.file].decode()).encode()
            stub = stubs.get(module.file, b"") if program.watched else None
            modules[key] = compile_module(source, module.file, "", stub)
    return replace(program, modules=modules)
