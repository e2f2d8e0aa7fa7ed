"""The refs in a line or a cell, and whose they are."""

import re
from dataclasses import dataclass
from enum import IntEnum

from bisect_tool.triage.claims import LONGEST_QUOTE, Place
from bisect_tool.triage.plan import MAIN
from bisect_tool.triage.verdicts import URL
from bisect_tool.triage.versions import Form, age, could_be_torch, is_series, series
from bisect_tool.triage.vocabulary import Word, find, meaning_of, meanings, spaced, without, words

# The owner of a ref that is of no use, such as Python's version.
OTHER = "other"
# A project's name stands within this many characters before its ref.
_OWNER_REACH = 80

_REF = re.compile(
    # https://github.com/pytorch/pytorch/commit/1a2b3c4, or either end of .../compare/1a2b3c4...5d6e7f8
    r"https?://[^\s/]+/[\w.-]+/(?P<project>[\w.-]+)/(?:commits?|tree|compare)/(?P<linked>[0-9a-f]{7,40})\b"
    # Any other URL is matched without a group, so that nothing inside it is taken for a ref.
    rf"|{URL.pattern}"
    r"|(?:(?<![\w./+-])|(?<=\.\.)|(?<=torch-)|(?<=triton-)|(?<=triton-xpu-)|(?<=torch)|(?<=\bpt)|(?<=[- ]git))(?:"
    r"(?P<date>20\d\d(?:[-/_]\d\d[-/_]\d\d|[01]\d[0-3]\d))(?![\w:]| \d\d:)"
    # 1a2b3c4, unless it is part of a path, a file's name or a version
    r"|(?P<hash>[0-9a-f]{7,40})(?![\w/-]|\.\w)"
    # v2.7, release/2.7, 2.8.0-rc1, 2.9.0a0+git1a2b3c4 or 2.9.0.dev20250701+cpu, but not the figures 1.5x and 2.1%
    r"|(?P<version>(?:v|release/)?\d{1,2}\.\d{1,3}(?:\.\d{1,3})?"
    r"(?:a0|\.dev\d{1,8}|[-. ]?rc\d+|\.post\d)?(?:\+[\w.]*\w)?)"
    r"(?:\.x)?(?:(?=rc\b)|(?![\w%]|\.\d))"
    r"|(?P<moving>main|master|trunk|nightly|nightlies)(?![\w(]|/(?!nightly)|\.\w))",
    re.IGNORECASE,
)
# Every ref but a moving one has one of these. Looking for them first is far quicker on a long log.
_SIGN_OF_A_REF = re.compile(r"\d\.\d|[0-9a-fA-F]{7}|20\d\d[-/_]")
# `main` and `nightly` are refs only by themselves, or after words like these: "fails on main", but not "the main loop".
_LEADS_TO_MOVING = re.compile(r"(?i)(\b(on|in|with|latest|current|torch|pytorch)( the)?|:)[\s`*]+$")
_NOT_A_BRANCH = re.compile(r"(?i)\W*(run|job|test|ci|loop|thread|process|function|commit|benchmark|dashboard)")
# What `git checkout` names belongs to the repository that its line has cloned or entered, and else to an unknown one.
_CHECKOUT = re.compile(r"git (checkout|reset)( --?\w+)* $")
_DAY = re.compile(r"\b20\d\d-\d\d-\d\d\b")
_CLONE = re.compile(r"(?:git clone \S*/|\bcd )([\w-]+)")
_REMARK = re.compile(r"(?P<name>[\w-]+)[*` ]*(?P<remark>\([^()]*\))\W*$")
# After a version, these show that it is not the release.
_NIGHTLY_BESIDE = re.compile(r"(?i)[\s(`.-]*(nightl|(dev|rc)(\b|\d)|pre-?release|release candidate)")


class Strength(IntEnum):
    """How plainly a report puts a ref on its side."""

    NONE = 0
    # The heading or label above it says so.
    SECTION = 1
    # "from A to B"
    ORDER = 2
    # "baseline A"
    ROLE = 3
    # "works in A"
    VERDICT = 4


@dataclass
class Ref:
    text: str
    form: Form
    # The project that the report gives it to, if any.
    owner: str
    place: Place
    # Where it is in its line or cell.
    word: Word
    side: str | None = None
    strength: Strength = Strength.NONE
    # Why it can be no end.
    objection: str = ""
    # What a reader should know if it becomes one.
    note: str = ""
    # The date in its line or row, which puts a hash in its place in time.
    day: str = ""
    is_in_title: bool = False
    # A labelled field puts it on its side, as `Good commit: 1a2b3c4` does. A sentence only implies one.
    is_stated: bool = False

    @property
    def repo(self) -> str:
        return self.owner or MAIN

    @property
    def age(self) -> tuple[int, ...]:
        return age(self.text) or age(self.day)

    def put(self, side: str | None, strength: Strength) -> None:
        if side:
            self.side = side
            self.strength = strength
            self.is_stated = False


def may_hold_ref(text: str) -> bool:
    return bool(_SIGN_OF_A_REF.search(text))


def project_in(text: str) -> str:
    """The last project that the text names."""
    projects = find("projects", text)
    return projects[-1].meaning if projects else ""


def refs_in(text: str, place: Place, owner: str = "") -> list[Ref]:
    """`owner` is the project that a heading gives the text to."""
    refs: list[Ref] = []
    previous_end = 0
    for match in _REF.finditer(text):
        lead = text[max(previous_end, match.start() - _OWNER_REACH) : match.start()]
        rest = text[match.end() : match.end() + _OWNER_REACH]
        form = _form(match, lead, rest, owner)
        if form is None:
            continue
        name = match[str(match.lastgroup)].lower()
        ref = Ref(name, form, "", place, Word(name, *match.span()))
        ref.owner = _owner(ref, match["project"], lead) or _inherited_owner(ref, refs, text) or owner
        if form is not Form.MOVING or match["version"]:
            previous_end = match.end()
        if match["date"] or match["version"]:
            ref.text = re.sub(r"(?<=\d)([ _](?=\d)|[ .](?=rc))", "-", name)
            if form is Form.MOVING:  # so that it is never taken for the release
                ref.text += "-rc" if re.match(r"(?i)\W*r[ce]", rest) else ".dev"
        elif match["moving"]:
            ref.text = "nightly" if name.startswith("nightl") else "main"
        if _is_plausible(ref):
            refs.append(ref)
    return _dated(_without_link_texts(refs), place)


def _dated(refs: list[Ref], place: Place) -> list[Ref]:
    if len(refs) == 1 and len(days := _DAY.findall(place.text[:LONGEST_QUOTE])) == 1:
        refs[0].day = days[0]
    return refs


def _form(match: re.Match[str], lead: str, rest: str, owner: str) -> Form | None:
    """None for what only looks like a ref."""
    last_words = words(lead).split()[-3:]
    if match["moving"]:
        names_a_version = may_hold_ref(rest[:20]) or match.start() > len(lead) == 1
        is_led = _LEADS_TO_MOVING.search(lead) or not words(without(f"{lead} {rest}", "ref_words"))
        is_branch = is_led and not _NOT_A_BRANCH.match(rest) and not names_a_version
        return Form.MOVING if is_branch else None
    if match["date"]:
        return Form.DATE
    if match["version"]:
        return _version_form(match["version"], last_words, rest)
    if match["linked"] or (match["hash"] and _is_hash(match["hash"], f"{owner} {lead}")):
        return commit_form(" ".join(last_words))
    return None


def _version_form(version: str, last_words: list[str], rest: str) -> Form | None:
    if is_series(version) and rest.startswith(" ") and meaning_of("units", "".join(rest.split()[:1])):
        is_named = meaning_of("projects", "".join(last_words[-1:])) or rest.split()[0] == "it"
        return Form.VERSION if is_named else None
    if rest.lower().startswith(" branch cut"):  # a time, and no build
        return None
    is_bare = re.fullmatch(r"v?[\d.]+", version)
    if is_bare and (_NIGHTLY_BESIDE.match(rest) or last_words[-1:] == ["nightly"]):
        return Form.MOVING
    return Form.VERSION


def _is_hash(word: str, lead: str) -> bool:
    """A number or a word can be all hexadecimal digits too, so those need a label."""
    if re.search(r"\d", word) and not re.fullmatch(r"\d+(e\d{1,2})?", word):
        is_like_md5 = len(word) == len("0123456789abcdef" * 2)  # or a UUID
        return not is_like_md5 or words(lead).endswith("commit")
    return len(word) < 10 and bool(re.search(r"\b(commit|sha|\w*torch\w*|ops|triton|good|bad)$", words(lead)))


def commit_form(label: str) -> Form:
    label_words = words(label).split()
    if "nightly" in label_words:
        return Form.NIGHTLY_COMMIT
    if "main" in label_words:
        return Form.MAIN_COMMIT
    return Form.COMMIT


def _owner(ref: Ref, linked_project: str | None, lead: str) -> str:
    """The project whose name comes just before the ref. A link says for itself whose it is."""
    if linked_project:
        return meaning_of("projects", linked_project.replace("benchmark", "torchbench")) or OTHER
    if _CHECKOUT.search(lead):
        clones = _CLONE.findall(ref.place.text)
        return (meaning_of("projects", clones[-1]) if clones else None) or OTHER
    lead = re.split(r"[,;]|\.\s", _without_remark(lead))[-1]
    name = without(lead, "constancy", "ref_words", "marks")
    end = len(spaced(name).rstrip())
    projects = find("projects", lead)
    if projects and projects[-1].end >= end:
        project = projects[-1]
        is_whole_name = not re.search(r"\w-$", lead[: project.start])  # unlike `open-clip-torch`
        return project.meaning if is_whole_name else OTHER
    last_word = "".join(words(name).split()[-1:])
    if not last_word or last_word.isdecimal() or lead.endswith("(") or meaning_of("lead_words", last_word):
        return ""
    # An unknown word may be a project's name. Some forms are PyTorch's own, and a label may speak of a side.
    is_release = ref.form is Form.VERSION and not re.search(r"\.dev\d{8}|\+(cpu|cu\d|xpu|rocm)|release/", ref.text)
    if is_release and not re.search(r"\b(from|to|at|is|was)\W*$", lead) and not find("marks", lead[end:]):
        return OTHER
    is_labelled = ref.form > Form.VERSION and re.search(r"[:=@]\W*$", lead)
    return OTHER if is_labelled and not find("marks", lead) and "commit" not in lead.lower() else ""


def _without_remark(lead: str) -> str:
    """A remark in brackets does not part a project from its ref: `PyTorch (built here): 1a2b3c4`."""
    remark = _REMARK.search(lead)
    if remark and meaning_of("projects", remark["name"]) and not project_in(remark["remark"]):
        return lead[: remark.start("remark")] + lead[remark.end("remark") :]
    return lead


def _inherited_owner(ref: Ref, earlier: list[Ref], text: str) -> str:
    """In "triton 3.5 works but 3.6 fails", and in "triton: good 1a2b3c4, bad 5d6e7f8", all are Triton's."""
    own_series = series(ref.text)
    for other in reversed(earlier[-3:]):
        other_series = series(other.text)
        if own_series and other_series and own_series[0] == other_series[0]:
            return other.owner
        if ref.form > Form.VERSION and other.owner not in ("", OTHER):
            return other.owner
    sentence = re.split(r"\.\s", text[max(0, ref.word.start - 2 * _OWNER_REACH) : ref.word.start])[-1]
    named = [project for project in meanings("projects", sentence) if project != OTHER]
    packages = [project for project in named if project != MAIN]
    if ref.form is Form.VERSION and not could_be_torch(ref.text) and packages and not is_series(ref.text):
        return packages[-1]
    if ref.form > Form.VERSION and named in (["triton"], ["torch-xpu-ops"]):
        return named[0]
    return ""


def _is_plausible(ref: Ref) -> bool:
    if ref.repo != MAIN:
        return ref.form >= Form.VERSION
    if not series(ref.text):
        return True
    # Without PyTorch's name, `1.5` is far more often a ratio than a release.
    is_a_figure = not ref.owner and is_series(ref.text) and ref.text.startswith("1.")
    return could_be_torch(ref.text) and not is_a_figure


def _without_link_texts(refs: list[Ref]) -> list[Ref]:
    """`[1a2b3c4](.../commit/1a2b3c4d)` is one ref: the link's, in the place of both."""
    kept: list[Ref] = []
    for ref in refs:
        if kept and ref.word.start - kept[-1].word.end <= len("`](") and ref.text.startswith(kept[-1].text):
            shown = kept.pop()
            ref.word = ref.word._replace(start=shown.word.start)
            ref.form = max(ref.form, shown.form) if shown.form is not Form.NIGHTLY_COMMIT else shown.form
        kept.append(ref)
    return kept
