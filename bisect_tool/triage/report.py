"""From a report's text to a plan: the readers gather its claims, and the resolver puts them together."""

from bisect_tool.triage.ends import add_ends
from bisect_tool.triage.facts import gather
from bisect_tool.triage.leftovers import leftovers
from bisect_tool.triage.plan import Plan
from bisect_tool.triage.resolver import Resolver

END_OF_THE_REPORT = "<!-- bisect-acc: the report ends here, and the answer follows -->"


def read_report(text: str, title: str = "", table_name: str = "") -> Plan:
    """Without a title, the report's own is taken. `table_name` is that of a CSV file, which may give its settings."""
    # What follows the tables of a watch's issue is the answer, and its title only sums those tables up.
    if END_OF_THE_REPORT in text:
        text, title = text.partition(END_OF_THE_REPORT)[0], "A watch's issue"
    facts = gather(text, title, table_name)
    plan = Plan(is_unreviewed=True)
    add_ends(plan, facts)
    Resolver(plan, facts).add_cases()
    plan.questions += leftovers(plan, facts)
    plan.unread = list(dict.fromkeys(facts.unread + plan.unread))
    return plan
