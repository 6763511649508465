#!/usr/bin/python3
"""Runs the dashboard's tests, or those whose names match a pattern, and reports as cmocka does.

It names the system's Python because that is the one for which python3-selenium is installed.
"""

import fnmatch
import importlib
import sys
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent


def tests(pattern):
    for path in sorted(HERE.glob("*_test.py")):
        for name, test in vars(importlib.import_module(path.stem)).items():
            if name.startswith("test_") and fnmatch.fnmatch(name[5:], pattern):
                yield name[5:], test


def main():
    from page import open_page
    from site_under_test import start_site

    failed = False
    with start_site() as site, open_page(site.url) as page:
        for name, test in tests(sys.argv[1] if len(sys.argv) > 1 else "*"):
            print(f"[ RUN      ] {name}", flush=True)
            try:
                page.reset(site.fleet.read_token)
                test(page, site)
                assert not (errors := page.console_errors()), errors
                print(f"[       OK ] {name}", flush=True)
            except Exception:
                failed = True
                print(traceback.format_exc(), page.describe(), f"[  FAILED  ] {name}", sep="\n")
    return failed


if __name__ == "__main__":
    sys.exit(main())
