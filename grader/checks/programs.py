"""The programs that a problem's checks run on: one for files, and a few for a notebook."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from grader.model.course import Course
from grader.sandbox.host.program import compile_module, make_program
from grader.sandbox.messages import Module, Program
from grader.source.imports import module_name
from grader.source.parsing import isolate_errors
from grader.submissions.notebook.readings import Reading, readings, reference_reading


def programs(
    program: Program, course: Course, name: str, stubs: Mapping[str, bytes]
) -> Iterator[Program]:
    """`program`, with the problem's module made from each reading of its notebook in turn."""
    problem, is_notebook = course.problems[name], False
    program = _with_errors_isolated(program, course, name, stubs)
    for reading in readings(problem, program.files, course, stubs):
        is_notebook = True
        stub = stubs.get(problem.file, b"") if program.watched else None
        public = course.public_files(b"".join([*program.files.values(), reading.source]))
        read = _with(program, problem.module, reading, "", stub)
        yield replace(read, public=public, remarks=reading.remarks, doubt=reading.doubt)
    if not is_notebook:
        steps = program.modules.get(problem.module, Module("")).steps
        own = [step.line for step in steps if not {*problem.names}.isdisjoint(step.names)]
        yield replace(program, judged=frozenset((problem.file, line) for line in own))


def _with_errors_isolated(
    program: Program, course: Course, name: str, stubs: Mapping[str, bytes]
) -> Program:
    """A syntax error spoils only its own statement, unless the file is this problem's alone."""
    modules = dict(program.modules)
    for key, module in program.modules.items():
        if module.syntax_error:
            file = module.file
            if [name] != [
                other for other, problem in course.coding.items() if problem.file == file
            ]:
                source = isolate_errors(program.files[file].decode()).encode()
                stub = stubs.get(file, b"") if program.watched else None
                modules[key] = compile_module(source, file, "", stub)
    return replace(program, modules=modules)


def reference_program(course: Course) -> Program:
    folder, files = f"{course.solutions / 'src'}/", course.reference()
    program = make_program(files, course.packages, folder=folder)
    for file in course.scripts.keys() & files.keys():
        reading = reference_reading(file, files[file], course)
        program = _with(program, module_name(file), reading, folder, None)
    return program


def _with(
    program: Program, name: str, reading: Reading, folder: str, stub: bytes | None
) -> Program:
    module = compile_module(reading.source, reading.file, folder, stub)
    spare = {(reading.file, step.line) for step in module.steps if step.line in reading.spare}
    if turns := reading.turns:
        module = replace(module, steps=sorted(module.steps, key=lambda step: turns[step.line - 1]))
    modules, judged = program.modules | {name: module}, {(reading.file, n) for n in reading.judged}
    return replace(program, modules=modules, spare=program.spare | spare, judged=frozenset(judged))
