"""What a file imports, read from its text. It need not be valid Python."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from posixpath import dirname, join, normpath

COMMENT = re.compile(r"^[ \t]*#.*", re.M)
FROM = re.compile(r"\bfrom[ \t]+(\.*)([\w.]*)[ \t]+import\b\s*(\([^()]*|[^\n#;]*)")
IMPORT = re.compile(r"(?:^|[;:])[ \t]*import\b([^\n#;]+)", re.M)
BY_CALL = re.compile(r"""(?:import_module|__import__)\((?:name *=)?\s*f?\\?["']([\w.]+)""")
COMPUTED = re.compile(
    rb"""(import_module|__import__)\((?!\s*["'][\w.]+["']\s*[,)])"""
    rb"|\brun_(path|module)\(|spec_from_file_location|SourceFileLoader|\bexec\((?!.raise )"
)
PARTS_OF = {"pylab": "matplotlib", "mpl_toolkits": "matplotlib"}


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def below_src(name: str, joint: str = "/") -> str:
    """Students treat the source folder as a package: `hw.src.util` is `util`, and `src` is ""."""
    return f"{joint}{name}{joint}".rpartition(f"{joint}src{joint}")[2].strip(joint)


@lru_cache(maxsize=64)
def imported(file: str, code: bytes) -> frozenset[str]:
    """The paths that its imports may mean, as "nets/layers"."""
    text = COMMENT.sub("", code.decode(errors="replace")).replace("\\\n", " ")
    modules = re.findall(r",\s*([\w.]+)", ",".join(["", *IMPORT.findall(text)]))
    paths = {module.strip(".").replace(".", "/") for module in modules + BY_CALL.findall(text)}
    for dots, module, names in FROM.findall(text):
        start = join(dirname(file), *[".."] * (len(dots) - 1)) if dots else ""
        path = normpath(join(start, module.replace(".", "/")))
        paths |= {path, *(normpath(join(path, word)) for word in re.findall(r"\w+", names))}
    return frozenset(paths)


def computes_imports(code: bytes) -> bool:
    """Whether it may load a module that no text of it names."""
    return bool(COMPUTED.search(code))


def imported_packages(sources: Iterable[bytes]) -> set[str]:
    """The first part of each name that they import, other than by a relative import."""
    tops = {path.partition("/")[0] for code in sources for path in imported("?/", code)}
    return {PARTS_OF.get(top, top) for top in tops if top.isidentifier()}


def imported_files(start: Iterable[str], files: Mapping[str, bytes]) -> list[str]:
    """`start`, and then those of `files` that they import, directly or not."""
    found = list(dict.fromkeys(start))
    for file in found:  # Which grows.
        paths = imported(file, files.get(file, b"")) if file.endswith(".py") else frozenset()
        paths |= set(map(below_src, paths))
        paths |= {dirname(file), *(join(dirname(file), path) for path in paths)}
        paths |= {path.rsplit("/", n)[0] for path in paths for n in range(path.count("/") + 1)}
        names = {path + ending for path in paths for ending in (".py", "/__init__.py")}
        found += sorted(names.intersection(files).difference(found))
    return found
