"""A pytest plugin that fails a skipped test, unless the reason starts with "platform:".

An expected failure checks no more than a skipped test does, and is held to the same rule.
"""

import re

import pytest


def fail_if_skipped(report):
    if report.skipped:
        is_xfail = hasattr(report, "wasxfail")
        reason = report.wasxfail if is_xfail else report.longrepr[2]
        reason = re.sub(r"^(Skipped:|reason:|\[NOTRUN\]) ", "", reason)  # which pytest adds
        if not reason.startswith("platform:"):
            report.outcome = "failed"
            report.longrepr = (
                f"{'Expected to fail' if is_xfail else 'Skipped'}: {reason}\n"
                'In CI every test must run, unless its reason starts with "platform:".'
            )
            if is_xfail:
                del report.wasxfail  # or pytest would not count the failure
    return report


# Outermost, to see a report after pytest has applied `xfail` to it.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
