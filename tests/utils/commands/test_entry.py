import os
import signal


def test_ctrl_c_while_a_command_is_being_imported_shows_no_traceback(processes):
    (processes.folder / "rich.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    env = os.environ | {"PYTHONPATH": str(processes.folder)}
    assert not processes.run("iota_status", "--help", env=env, code=-signal.SIGINT).stderr
