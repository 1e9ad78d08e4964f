"""When checkpoints are saved, and which are kept. Every rank of a job runs these."""

import os
from pathlib import Path

import numpy as np
import pytest

import rankyard as ry

group = ry.group()
rank = group.rank


def manager(folder, **settings):
    return ry.Checkpoints({"x": np.zeros(3), "step": 0}, folder, **settings)


def run(checkpoints, steps):
    saved = []
    for step in steps:
        checkpoints.state["x"][:], checkpoints.state["step"] = step + rank / 10, step
        if checkpoints.step(step):
            saved.append(step)
    checkpoints.wait()
    return saved


def contents(folder):
    manifests = Path(folder).rglob("*.manifest.json")
    found = sorted(str(path.parent.relative_to(folder)) for path in manifests)
    group.barrier()  # before anyone changes it
    return found


def on_one_rank(act):
    group.barrier()
    if rank == 0:
        act()
    group.barrier()


def test_the_older_snapshot_is_replaced_also_after_a_resume(folder):
    first = manager(f"local:{folder}/", every=4, snapshot_every=2)
    assert (first.latest(), first.resume()) == (None, 0)
    assert [step for step in range(9) if first.due(step)] == [2, 4, 6, 8]
    assert run(first, range(8)) == [2, 4, 6]
    assert contents(folder) == ["4", "snapshot/0", "snapshot/1"]

    second = manager(f"local:{folder}/", every=4, snapshot_every=2)
    assert second.latest() == ry.Checkpoint(6, f"local:{folder}/snapshot/0")
    assert (second.resume(), second.state["step"]) == (6, 6)
    run(second, range(7, 11))
    assert contents(folder) == ["4", "8", "snapshot/0", "snapshot/1"]
    assert [second.load(f"{folder}/{name}") for name in ("snapshot/0", "snapshot/1", "4", "")] == [6, 10, 4, 10]


def test_keep_counts_by_age_and_touches_nothing_else(folder):
    checkpoints = manager(folder, every=3, snapshot_every=5, keep=2)
    run(checkpoints, [3])
    mine = [Path(folder, "3/notes.txt"), Path(folder, "7/model.safetensors")]
    on_one_rank(lambda: [(path.parent.mkdir(exist_ok=True), path.touch()) for path in mine])
    run(checkpoints, range(4, 13))
    assert contents(folder) == ["12", "9", "snapshot/0", "snapshot/1"]
    assert all(path.exists() for path in mine) and not Path(folder, "6").exists()


def test_keep_spares_later_steps_of_a_run_that_was_not_resumed(folder):
    run(manager(folder, every=100, keep=2), [100, 200, 300])
    run(manager(folder, every=1, keep=2), [1, 2, 3])
    assert contents(folder) == ["2", "200", "3", "300"]


def test_two_managers_cannot_replace_each_others_saves(folder):
    first, second = (ry.Checkpoints({name: 1}, folder, every=1) for name in "ab")
    first.step(1)
    with pytest.raises(ry.Error, match='another manager saves "a"'):
        second.step(1)
    with pytest.raises(ry.Error, match="saving step 1 failed"):
        first.wait()
    assert first.resume() == 1
    first.step(2)  # or the job would fail for its last save


def test_a_tilde_is_the_home_folder(folder, monkeypatch):
    monkeypatch.setenv("HOME", folder)
    checkpoints = manager("~/run", every=1)
    run(checkpoints, [1])
    assert (checkpoints.latest().path, contents(folder)) == ("~/run/1", ["run/1"])


def test_a_step_saved_again_replaces_its_checkpoint(folder):
    checkpoints = manager(folder)
    for value in (1, 2):
        checkpoints.state["step"] = value
        checkpoints.save(0)
    assert (checkpoints.load(f"{folder}/0"), checkpoints.state["step"], contents(folder)) == (0, 2, ["0"])


def test_a_save_to_memory_is_resumed_but_never_stored(folder):
    checkpoints = manager(folder, every=4, memory_every=1)
    for step in range(1, 7):
        assert run(checkpoints, [step]) == [step]
    checkpoints.state["x"][:] = -1
    assert (checkpoints.resume(), checkpoints.latest().step, contents(folder)) == (6, 4, ["4"])
    assert (checkpoints.state["x"] == 6 + rank / 10).all()


def test_all_ranks_skip_the_same_saves_to_memory(folder):
    checkpoints = manager(folder, memory_every=1)
    if rank == 3:
        group.recv(np.zeros(1), 0)  # it starts when another has done
    saved = [step for step in range(1, 30) if checkpoints.step(step)]
    if rank == 0:
        group.send(np.zeros(1), 3)
    assert saved == [1, 2]


@pytest.mark.parametrize(("content", "expected"), [(b"-5", [5]), (b"\xef\xbb\xbf-1\r\n", [3]), (b"soon", [])])
def test_a_negative_stop_file_saves_and_goes_on(folder, content, expected):
    stop = Path(folder + ".stop")
    checkpoints = manager(folder, stop_file=stop)
    assert run(checkpoints, [1, 2]) == [] and stop.read_text() == "0"
    on_one_rank(lambda: stop.write_bytes(content))
    assert checkpoints.due(3) == (expected == [3])
    assert run(checkpoints, range(3, 9)) == expected
    assert stop.read_bytes() == (b"0" if expected else content)


def test_ranks_that_disagree_are_told(folder):
    with pytest.raises(ry.Mismatch, match="every=1"):
        manager(folder, every=1 + (rank == 2))
    checkpoints = manager(folder)
    if rank != 1:
        checkpoints.step(7)
    group.barrier()
    if rank == 1:
        with pytest.raises(ry.Mismatch, match=r"called step\(8\) where .* called step\(7\)"):
            checkpoints.step(8)


def test_a_time_out_names_whose_ranks_have_not_saved(folder):
    checkpoints = manager(folder)
    if rank != 3:
        checkpoints.save(1)
        with pytest.raises(ry.Timeout, match=r"step 1 is waiting for ranks on .*local-1"):
            checkpoints.wait(timeout=0.2)
    group.barrier()
    if rank == 3:
        checkpoints.save(1)
    checkpoints.wait()
    assert checkpoints.latest().step == 1


def test_a_state_that_does_not_fit_into_memory_streams_to_storage(folder):
    state = {"own": np.arange(700_000.0).reshape(-1, 7).T + rank, "same": np.arange(900_000)}
    expected = {name: array.copy() for name, array in state.items()}
    checkpoints = ry.Checkpoints(state, folder, every=2, memory_every=1, memory_bytes=1 << 20)
    for step in (1, 2):
        checkpoints.step(step)
    assert checkpoints.latest().step == 2  # without a wait
    assert not checkpoints.step(3)
    for array in state.values():
        array[:] = 0
    assert checkpoints.resume() == 2
    assert all(np.array_equal(state[name], expected[name]) for name in state)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"every": -1}, "every is a whole number"),
        ({"snapshot_every": 2.5}, "snapshot_every is a whole number"),
        ({"keep": 0}, "keep is a whole number, at least 1"),
        ({"path": ""}, "path is a path or None"),
        ({"path": "gs://bucket/run"}, "gs"),
        ({"path": "/proc/checkpoints"}, "cannot use /proc/checkpoints"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, complaint):
    with pytest.raises(ry.Error, match=complaint):
        ry.Checkpoints({}, **settings)


def trained(folder, steps):
    state = {"model": np.zeros(2), "optimizer": np.zeros(2), "sampler": 0}
    checkpoints = ry.Checkpoints(state, folder, every=2)
    for step in range(1, steps + 1):
        state["model"][:] = state["optimizer"][:] = state["sampler"] = step
        checkpoints.step(step)
    checkpoints.wait()


@pytest.mark.parametrize(
    ("has_own", "settings", "expected"),
    [
        (True, {}, (6, 6, 6, 6)),
        (False, {}, (0, 0, 0, 0)),
        (True, {"load_ckpt_info": {"path": "GIVEN", "content": ("all",), "ckpt_type": "internlm"}}, (6, 6, 6, 6)),
        (False, {"load_ckpt_info": {"path": "GIVEN", "content": ("all",), "ckpt_type": "internlm"}}, (2, 2, 2, 2)),
        (True, {"auto_resume": False, "load_ckpt_info": {"path": "GIVEN", "content": ("model",)}}, (0, 2, 0, 0)),
        (True, {"auto_resume": False, "load_ckpt_info": None}, (0, 0, 0, 0)),
        (True, {"is_old_api": True, "load_given_ckpt": True, "load_ckpt_folder": "GIVEN"}, (2, 2, 2, 2)),
        (False, {"load_ckpt_folder": "GIVEN", "load_optimizer": False, "load_model_only_folder": None}, (2, 2, 0, 2)),
        (False, {"load_model_only_folder": "GIVEN"}, (0, 2, 0, 0)),
        (True, {"enable_save_ckpt": False}, (6, 6, 6, 6)),
    ],
)
def test_internlm_settings_choose_what_is_loaded(folder, has_own, settings, expected):
    trained(folder + "-given", 2)
    if has_own:
        trained(folder, 6)
    config = eval(repr(settings).replace("'GIVEN'", repr(f"local:{folder}-given/2")))
    config = {"enable_save_ckpt": True, "save_ckpt_folder": f"local:{folder}", "checkpoint_every": 4} | config
    state = {"model": np.zeros(2), "optimizer": np.zeros(2), "sampler": 0}
    checkpoints = ry.Checkpoints.from_config(state, config)
    assert (checkpoints.resume(), state["model"][0], state["optimizer"][0], state["sampler"]) == expected
    assert checkpoints.step(8) == config["enable_save_ckpt"]


def test_internlm_snapshots_may_lie_elsewhere(folder):
    config = {
        "save_ckpt_folder": folder, "snapshot_ckpt_folder": f"local:{folder}-snapshots", "checkpoint_every": 4,
        "oss_snapshot_freq": 2.0, "async_upload": False, "async_upload_tmp_folder": os.devnull, "stop_file_path": None,
    }  # fmt: skip
    checkpoints = ry.Checkpoints.from_config({"x": np.zeros(3), "step": 0}, config)
    for step in range(1, 8):
        checkpoints.step(step)
    assert checkpoints.latest() == ry.Checkpoint(6, f"local:{folder}-snapshots/0")
    assert (contents(folder), contents(f"{folder}-snapshots")) == (["4"], ["0", "1"])


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"load_ckpt_folder": "a", "load_model_only_folder": "b"}, "cannot both be set"),
        ({"checkpoint_evry": 3}, "did you mean 'checkpoint_every'"),
        ({"load_ckpt_info": {"path": "a", "content": ("weights",)}}, "some of model, optimizer"),
        ({"load_ckpt_info": {"path": "a", "ckpt_type": "hf_llama"}}, "checkpoints import"),
    ],
)
def test_bad_internlm_settings_are_refused(config, complaint):
    with pytest.raises(ry.Error, match=complaint):
        ry.Checkpoints.from_config({}, config)
