"""The generated parts of the manual. Run as a program, it brings them up to date."""

import re
import subprocess

from conftest import BUILD, ROOT

REFERENCE = ROOT / "docs/reference"
MARK = r"(<!-- `make reference` writes the rest of this page. -->\n).*"
DRIVER_TABLE = r"(<!-- keys of (\w+) (\w+) -->\n\n)(?:\|.*\n)*"
EVERYWHERE = ("--help", "--json", "--socket", "--progress", "--force", "--set")  # in commands.md


def output(program, *words):
    return subprocess.check_output([BUILD / program, *words], text=True)


def key_table(*words):
    return output("tests/programs/key_table", *words)


def keys():
    sections = dict.fromkeys(key_table().split())
    return "".join(f"\n### [{section}]\n\n{key_table(section)}" for section in sections)


def listed(headings, *command):
    """The lines under those headings of a command's help."""
    lists = re.findall(
        rf"^(?:{headings}):\n(.*?)\n\n", output("aortc", *command, "--help"), re.M | re.S
    )
    return [line[2:] for each in lists for line in each.splitlines()]


def block(lines):
    return "".join(f"{line}\n" for line in ("", "```", *lines, "```")) if lines else ""


def options(*command):
    return [line for line in listed("Options", *command) if line.split()[0] not in EVERYWHERE]


def describe(command):
    """Options that several steps share stand once, under the names of those steps."""
    usage = output("aortc", command, "--help").splitlines()[0].removeprefix("Usage: ")
    steps = listed("Steps|Sets|Kinds", command)
    takers, groups = {}, {}
    for step in (line.split()[0] for line in steps):
        for line in options(command, step):
            takers.setdefault(line, []).append(f"`{step}`")
    for line, names in takers.items():
        groups.setdefault(", ".join(names), []).append(line)
    own = [usage.removesuffix(" [options]"), *listed("Actions", command), *steps, *options(command)]
    shared = "".join(f"\n{names}:\n{block(lines)}" for names, lines in groups.items())
    return f"\n## {command}\n{block(own)}{shared}"


def commands():
    summaries = listed("Commands")
    return block(summaries) + "".join(describe(line.split()[0]) for line in summaries)


def renewed(page):
    """The page's text as it should be."""
    text = re.sub(DRIVER_TABLE, lambda at: at[1] + key_table(at[2], at[3]), page.read_text())
    if rest := {"configuration.md": keys, "options.md": commands}.get(page.name):
        text, count = re.subn(MARK, lambda at: at[1] + rest(), text, flags=re.S)
        assert count == 1, f"{page} has lost its mark"
    return text


if __name__ == "__main__":
    for each in REFERENCE.glob("*.md"):
        each.write_text(renewed(each))
