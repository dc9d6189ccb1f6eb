"""A repository on the fake GitHub whose CI really runs its commands, on the commit that GitHub would test."""

import os
import subprocess
import tempfile

from tests.fake_github import Job

AGENT = ".regreen/agents/fix.yml"
WORKFLOW = ".github/workflows/ci.yml"
COMMANDS = {
    "lint": "ruff check --no-cache --output-format concise .",
    "format": "ruff format --no-cache --check .",
}
CLEAN = "def total(prices):\n    return sum(prices)\n"
UNUSED_IMPORT = "import os\n\n\n" + CLEAN
UNDEFINED_NAME = CLEAN.replace("sum(prices)", "sum(price)")


def workflow(commands):
    jobs = (
        f"  {name}:\n    runs-on: ubuntu-latest\n    steps:\n"
        f"      - uses: actions/checkout@v5\n      - run: {command}\n"
        for name, command in commands.items()
    )
    return "on: [push, pull_request]\njobs:\n" + "".join(jobs)


class World:
    def __init__(self, shop):
        self.shop, self.commands = shop, dict(COMMANDS)
        files = {"cart.py": CLEAN, "ruff.toml": 'lint.select = ["F"]\n', WORKFLOW: workflow(COMMANDS)}
        shop.commit(files | {AGENT: "permissions: {fix: {lint: draft, format: draft}}"})

    def grant(self, permissions):
        self.shop.commit({AGENT: f"permissions: {permissions}"})

    def red_pull(self, text=UNUSED_IMPORT, branch="totals", fork=None):
        self.shop.commit({"cart.py": text}, branch, fork=fork)
        pull = self.shop.pull_request(branch, fork=fork)
        return pull, self.ci(pull)

    def ci(self, pull=None, branch="main", **scripted):
        """`scripted` jobs take the place of the real ones of the same name."""
        at = self.shop.tick()
        tested = pull.test_merge(at) if pull else self.shop.git.resolve(branch)
        with tempfile.TemporaryDirectory() as folder:
            self.shop.git.run("--work-tree", folder, "restore", "--source", tested, ":/")
            jobs = {
                name: _job(name, command, folder)
                for name, command in self.commands.items()
                if name not in scripted
            }
        return self.shop.run(*(jobs | scripted).values(), pull=pull, branch=branch, at=at)

    @property
    def drafts(self):
        return [each for each in self.shop.pulls.values() if each.branch.startswith("regreen/")]

    @property
    def commits(self):
        """regreen's, on any branch, oldest first."""
        return self.shop.git.log("--branches", "--author=regreen", "--reverse", "--topo-order")


def _job(name, command, folder):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, env=os.environ)
    return Job(name, "failure" if done.returncode else "success", done.stdout + done.stderr, command)
