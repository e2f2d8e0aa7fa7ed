"""From all the refs of a report to the good and the bad end of each project."""

from dataclasses import dataclass, field

from bisect_tool.triage.facts import Facts
from bisect_tool.triage.node_ids import DISABLED
from bisect_tool.triage.plan import MAIN, Plan, Question, end_flag
from bisect_tool.triage.refs import OTHER, Ref, Strength
from bisect_tool.triage.versions import Form, age, is_loose_name_of, is_older, is_prerelease, is_same, is_series, series
from bisect_tool.triage.vocabulary import BAD, GOOD, find, section, words

# Enough to choose among, in a message of one line.
_MOST_RIVALS_SHOWN = 4


@dataclass
class _Pair:
    good: Ref | None = None
    bad: Ref | None = None
    questions: list[Question] = field(default_factory=list)

    @property
    def moves(self) -> bool:
        return bool(self.good and self.bad and not is_same(self.good.text, self.bad.text))

    def ask(self, side: str, problem: str, refs: list[Ref]) -> None:
        shown = ", ".join(f"{ref.text} ({ref.place.name})" for ref in refs[:_MOST_RIVALS_SHOWN])
        self.questions.append(Question(f"{problem}: {shown}", [end_flag(side, refs[0].repo)]))


def add_ends(plan: Plan, facts: Facts) -> None:
    """Every ref becomes an end, or goes under `unread`."""
    refs = facts.sides.refs
    stating = _stating_refs(facts)
    _give_hashes_their_owners(refs)
    is_disabled = DISABLED.search(facts.title)
    by_repo: dict[str, list[Ref]] = {MAIN: []}
    suspects = {ref.text for ref in refs if ref.objection}
    for ref in refs:
        is_in_passing = not ref.side and (ref.text in suspects or is_disabled)
        if not (ref.objection or ref.owner == OTHER or is_in_passing):
            by_repo.setdefault(ref.repo, []).append(ref)
    pairs = {repo: _pair(own) for repo, own in by_repo.items()}
    torch = pairs.pop(MAIN)
    searched = {repo: pair for repo, pair in pairs.items() if _is_searched(repo, pair, torch)}

    if any(pair.moves for pair in searched.values()):
        _hold_still(torch)
    elif torch.good and torch.bad and not torch.moves:
        torch.ask(GOOD, "the good and the bad end are the same", [torch.good])
        torch.good = None
    for repo, pair in {MAIN: torch, **searched}.items():
        _add_pair(plan, repo, pair, stating)
    if is_disabled and MAIN not in plan.bad:
        plan.bad[MAIN] = "main"
        plan.sources.append(f"bad {MAIN} main: the title, since that is where a test is disabled")
    elif MAIN in plan.good and not plan.bad and not torch.questions:
        plan.bad[MAIN] = "nightly"
        plan.inferred.append(Question(f"bad {MAIN} nightly, since the report gives only a good end", ["--bad"]))
    if not plan.good and not is_disabled:
        plan.inferred.append(Question("no good end, so the search walks back from the bad one", ["--good"]))
    _list_unused(plan, refs)


def _give_hashes_their_owners(refs: list[Ref]) -> None:
    """A hash names one commit, so a project's name beside any spelling of it holds for all."""
    owned = [ref for ref in refs if ref.owner and ref.form >= Form.COMMIT]
    for ref in refs:
        ref.owner = ref.owner or next((other.owner for other in owned if is_same(ref.text, other.text)), "")


def _stating_refs(facts: Facts) -> list[Ref]:
    """A ref without a project's name is PyTorch's by default, which is no ground where the text speaks of another."""
    named = {project.meaning for line in facts.prose for project in find("projects", line.text)}
    speaks_of_another = named - {MAIN, OTHER, "timm", *section("followers")} or facts.tests or facts.scripts
    return [ref for ref in facts.sides.refs if ref.is_stated and (ref.owner or not speaks_of_another)]


def _is_searched(repo: str, pair: _Pair, torch: _Pair) -> bool:
    if not (pair.good and pair.bad):
        return False
    if repo in section("pinned"):
        return True
    if torch.moves:
        return pair.moves and repo not in section("followers") and bool(pair.good.side and pair.bad.side)
    return pair.moves


def _hold_still(torch: _Pair) -> None:
    """Where another project moves and PyTorch has one ref, that is both of its ends."""
    if torch.moves:
        return
    only = torch.bad or torch.good
    if only and only.form < Form.VERSION:
        only = None
    torch.good = torch.bad = only


def _pair(refs: list[Ref]) -> _Pair:
    _forget_overreaching_sections(refs)
    exact = [ref for ref in refs if ref.form >= Form.VERSION]
    pair = _Pair()
    goods = [ref for ref in exact if ref.side == GOOD]
    bads = [ref for ref in exact if ref.side == BAD]
    # A ref that is on both sides, as in "2.5 works in eager and fails compiled", yields to one that is not.
    bads = _apart_from(bads, goods) or bads
    goods = _apart_from(goods, bads) or goods
    # A title names the version that fails, unless it says otherwise.
    goods = _apart_from(goods, [ref for ref in exact if ref.is_in_title and not ref.side]) or goods
    # "Works in 2.4, fails in 2.5, works again in 2.7" is about the regression.
    goods = [good for good in goods if not any(is_older(bad.text, good.text) for bad in bads)] or goods
    pair.good = _best(goods, GOOD, pair, newest=True)
    pair.bad = _best(bads, BAD, pair, newest=not goods)

    unsided = [ref for ref in _apart_from(exact, goods) if not ref.side]
    if pair.good and is_series(pair.good.text):
        spellings = [ref for ref in goods if is_same(ref.text, pair.good.text)]
        pair.good = max(spellings, key=lambda ref: len(ref.text))
    if pair.bad:
        pair.bad = _refined(pair.bad, [*bads, *unsided])
    _fill_from_unsided(pair, _apart_from(unsided, bads))
    _fill_from_loose(pair, [ref for ref in refs if ref.form < Form.VERSION])
    pair.good = _commit_of_day(pair.good, unsided)
    pair.bad = _commit_of_day(pair.bad, unsided)
    return pair


def _commit_of_day(end: Ref | None, refs: list[Ref]) -> Ref | None:
    """An end that is a day becomes the commit that the report gives for that day."""
    of_day = [ref for ref in refs if end and ref.form >= Form.COMMIT and ref.day == end.text]
    if end and len(of_day) == 1:
        of_day[0].put(end.side, end.strength)
        return of_day[0]
    return end


def _forget_overreaching_sections(refs: list[Ref]) -> None:
    """A heading such as "Regression" may stand over the versions of both ends."""
    versions = [ref for ref in refs if ref.strength is Strength.SECTION and ref.form is Form.VERSION]
    if len({ref.side for ref in refs if ref.side}) == 1 and len(_distinct(versions)) > 1:
        for ref in versions:
            ref.side, ref.is_stated = None, False


def _apart_from(refs: list[Ref], others: list[Ref]) -> list[Ref]:
    texts = {other.text for other in others}
    same = {text for text in {ref.text for ref in refs} if any(is_same(text, other) for other in texts)}
    return [ref for ref in refs if ref.text not in same]


def _distinct(refs: list[Ref]) -> list[Ref]:
    """One for each thing that they name, in its fullest spelling."""
    kept: list[Ref] = []
    for ref in sorted(refs, key=lambda ref: is_series(ref.text)):
        if not any(is_same(ref.text, other.text) for other in kept):
            kept.append(ref)
    return sorted(kept, key=lambda ref: ref.place.line)


def _best(refs: list[Ref], side: str, pair: _Pair, *, newest: bool) -> Ref | None:
    """The most exact, and of those the most plainly stated. Rivals go by time, and without one are a question."""
    if not refs:
        return None
    top = max((ref.form, ref.strength) for ref in refs)
    rivals = _distinct([ref for ref in refs if (ref.form, ref.strength) == top])
    by_age = sorted(rivals, key=lambda ref: ref.age, reverse=newest)
    if len(rivals) > 1 and (by_age[0].age == by_age[1].age or not all(ref.age for ref in rivals)):
        pair.ask(side, f"several refs could be the {side} end", rivals)
    return by_age[0]


def _refined(bad: Ref, others: list[Ref]) -> Ref:
    """A reporter who writes "fails in 2.12", and shows a nightly of 2.12 or 2.12.1, means that."""
    if not is_series(bad.text):
        return bad
    within = [ref for ref in others if series(ref.text) == series(bad.text) and not is_series(ref.text)]
    within = [ref for ref in within if ref.side or not is_same(ref.text, bad.text)]
    return max(within, key=lambda ref: ref.strength, default=bad)


def _fill_from_unsided(pair: _Pair, refs: list[Ref]) -> None:
    """A report that shows one ref is describing the failure. Of two versions, the older is the good one."""
    named = [ref for ref in refs if ref.owner or not is_series(ref.text) or ref.text.startswith("release/")]
    versions = _distinct([ref for ref in refs if ref.form is Form.VERSION and (ref in named or len(refs) > 1)])
    versions.sort(key=lambda ref: age(ref.text))
    commits = [ref for ref in named if ref.form > Form.VERSION and _is_known_commit(ref, pair)]
    if not pair.bad:
        later = [ref for ref in versions if not (pair.good and is_older(ref.text, pair.good.text))]
        is_a_span = len(later) > 1 and is_older(later[0].text, later[-1].text)
        candidates = later if is_a_span else commits or later
        pair.bad = _best(candidates, BAD, pair, newest=True)
        pair.bad = pair.bad and _refined(pair.bad, refs)
    if pair.bad and not pair.good:
        older = [ref for ref in versions if is_older(ref.text, pair.bad.text)]
        if len(older) > 1:
            pair.ask(GOOD, "the report does not say which of these versions work", older)
        elif older:
            pair.good = older[0]


def _is_known_commit(ref: Ref, pair: _Pair) -> bool:
    """A bare hash can be anything's. It counts where it is called a commit, or set beside the good end."""
    is_beside_good = pair.good and pair.good.place == ref.place
    return bool(ref.owner or is_beside_good or "commit" in words(ref.place.text[: ref.word.start]).split()[-3:])


def _fill_from_loose(pair: _Pair, refs: list[Ref]) -> None:
    """Dates and branches serve where nothing more exact does."""
    goods = [ref for ref in refs if ref.side == GOOD and ref.form is Form.DATE]
    pair.good = pair.good or _best(goods, GOOD, pair, newest=True)
    bads = [ref for ref in refs if ref.side == BAD]
    bads = _apart_from(bads, goods) or bads
    nightlies = [ref for ref in bads if series(ref.text)]
    # "Fails on nightly" is not about the release that the reporter's environment happens to show.
    is_a_bystander = (
        pair.bad and not pair.bad.side and pair.bad.form is Form.VERSION and not is_prerelease(pair.bad.text)
    )
    # Two days that are given together are closer than a day and a release.
    good_day_places = [ref.place for ref in goods if ref is pair.good]
    has_own_day = any(ref.form is Form.DATE and ref.place in good_day_places for ref in bads)
    is_a_release = pair.bad and is_series(pair.bad.text)
    if (bads and is_a_bystander) or (has_own_day and is_a_release):
        pair.bad = None
    if pair.bad:
        return
    dates = [ref for ref in bads if ref.form is Form.DATE]
    # A report that names no other bad end is about the branch that it mentions.
    branches = [ref for ref in refs if ref.form is Form.MOVING and not ref.side]
    pair.bad = _best(dates or (nightlies or bads or branches)[:1], BAD, pair, newest=not pair.good)
    if pair.bad and pair.bad.text.endswith("-rc"):
        pair.ask(BAD, "the report does not say which release candidate fails", [pair.bad])
        pair.bad = None
    elif pair.bad and series(pair.bad.text):  # such as "the 2.9 nightly"
        for ref in nightlies:
            ref.text, ref.is_stated = "nightly", False


def _add_pair(plan: Plan, repo: str, pair: _Pair, stating: list[Ref]) -> None:
    plan.questions += pair.questions
    for side, ends, ref in ((GOOD, plan.good, pair.good), (BAD, plan.bad, pair.bad)):
        if ref:
            ends[repo] = ref.text
            plan.sources.append(f"{side} {repo} {ref.text}: {ref.place}")
            plan.notes += filter(None, [ref.note])
            if not any((one.repo, one.side, one.text) == (repo, side, ref.text) for one in stating):
                plan.inferred.append(Question(f"{side} {repo} {ref.text}, from {ref.place}", [end_flag(side, repo)]))
    if pair.good and pair.bad and is_older(pair.bad.text, pair.good.text):
        plan.notes.append(
            f"The report calls {pair.good.text} good and the older {pair.bad.text} bad, so a fix is searched for. "
            "If it has them the wrong way round, give --good and --bad."
        )


def _list_unused(plan: Plan, refs: list[Ref]) -> None:
    unused: dict[tuple[str, str], Ref] = {}
    for ref in refs:
        ends = [ends[ref.repo] for ends in (plan.good, plan.bad) if ref.repo in ends]
        # A date is an end only for want of anything better.
        if ref.form is not Form.DATE and not any(
            is_same(ref.text, end) or is_loose_name_of(ref.text, end) for end in ends
        ):
            unused.setdefault((ref.repo, ref.text), ref)

    # A list of installed packages would otherwise bury the entries that matter.
    bystanders = []
    for ref in unused.values():
        if ref.repo == MAIN or ref.repo in plan.bad:
            reason = ref.objection or ("another ref is that end" if ref.side else "nothing says that it is an end")
            plan.unread.append(ref.place.unread(f"{ref.text} is not used: {reason}"))
        else:
            name = "" if ref.repo == OTHER else f"{ref.repo} "
            bystanders.append(f"{name}{ref.text} in {ref.place.name}")
    if bystanders:
        plan.unread.append(
            f"{', '.join(bystanders)} (not searched; to search a package, give both its ends as NAME=REF)"
        )
