"""Jobs that are forks of one process behave as processes of their own do."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline_steps import forkserver
from tests.pages import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fork server")

JOB = """
import os, sys, time
print(os.getpid(), "torch" in sys.modules, os.getcwd(), os.environ["MARK"], flush=True)
exec(sys.argv[1])
"""
PARENT = """
from pipeline_steps import forkserver
import os, sys
forkserver.start()
print(os.environ[forkserver.ADDRESS], flush=True)
sys.stdin.read()
"""
COMMAND = """
from pipeline_steps import forkserver
import sys
sys.exit(forkserver.hand_over("job", sys.argv[1:]))
"""
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    (folder / "job.py").write_text(JOB)
    env = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{Path(__file__).parents[1]}"}
    command = [sys.executable, "-c", PARENT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=env, **PIPES) as parent:
        env[forkserver.ADDRESS] = parent.stdout.readline().strip()

        def start(code, cwd=folder, **more):
            command = [sys.executable, "-c", COMMAND, code]
            return subprocess.Popen(command, cwd=cwd, env=env | {"MARK": "x"} | more, **PIPES)

        yield start
        # Its pipes close only once the server has ended too.
        assert parent.communicate(timeout=60) == ("", "")


def test_a_job_has_torch_already_and_its_commands_folder_and_environment(start, tmp_path):
    output = start("pass", tmp_path, MARK="mine").communicate()[0]
    assert output.split()[1:] == ["True", str(tmp_path), "mine"]


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        ("pass", 0, ""),
        ("sys.exit('Error: a cause')", 1, "Error: a cause"),
        ("1 / 0", 1, "ZeroDivisionError"),
        ("os.kill(os.getpid(), 9)", 137, ""),
    ],
)
def test_a_command_ends_as_its_job_does(start, code, status, said):
    command = start(code)
    assert said in command.communicate()[1]
    assert command.returncode == status


def test_a_killed_command_takes_its_job_along_and_no_other(start):
    killed, other = start("time.sleep(600)"), start("time.sleep(600)")
    jobs = [Path("/proc", command.stdout.readline().split()[0]) for command in (killed, other)]
    killed.kill()
    killed.communicate(timeout=60)  # which the other job would hold up, if it had these pipes
    until(lambda: not jobs[0].exists())
    assert jobs[1].exists()
    other.send_signal(signal.SIGINT)
    other.communicate(timeout=60)
    until(lambda: not jobs[1].exists())


def test_a_command_says_so_if_the_server_has_gone(start):
    command = start("pass", **{forkserver.ADDRESS: "protocat-nobody"})
    assert "run again" in command.communicate()[1]
    assert command.returncode == 1


def test_only_jobs_with_one_thread_and_no_gpu_are_served():
    small = forkserver.SERVED | {forkserver.ADDRESS: "name"}
    assert forkserver.serves(small) and not forkserver.serves(forkserver.SERVED)
    assert not forkserver.serves(small | {"OMP_NUM_THREADS": "8"})
    assert not forkserver.serves(small | {"CUDA_VISIBLE_DEVICES": "0"})
