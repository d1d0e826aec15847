"""The command line of a benchmark that has named cases."""

import argparse


class CaseParser(argparse.ArgumentParser):
    """Takes the names of the cases to run, as `names`. With none given, they are `default`, or all."""

    def __init__(self, description, cases, default=None):
        super().__init__(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        self._cases = cases
        self.add_argument("names", nargs="*", default=default or list(cases), metavar="NAME", help=", ".join(cases))

    def parse(self):
        options = self.parse_args()
        if unknown := set(options.names) - set(self._cases):
            self.error(f"there is no case {min(unknown)}. Choose from: {', '.join(self._cases)}")
        return options
