"""Threads, `DataLoader` workers and ranks."""

from __future__ import annotations

import json
import pickle
import socket

import pytest

from .support import LIGHTNING_MODULE, Project

DATASET = """
    class Rows(Dataset):
        def __len__(self):
            return 8
        def __getitem__(self, index):
            F.binary_cross_entropy_with_logits(torch.ones(1), -torch.ones(1))
            return ITEM
    if __name__ == "__main__":
        list(DataLoader(Rows(), batch_size=2, num_workers=1, multiprocessing_context="METHOD"))
"""
RANKS = """
    import torch.distributed as dist
    def train(rank):
        net = nn.parallel.DistributedDataParallel(nn.Linear(2, 3))
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        for step in range(6):
            label = 3 if (rank, step) == (1, 2) else 0
            F.cross_entropy(net(torch.ones(1, 2)), torch.tensor([label])).backward()
            optimizer.step()
        print("finished")
"""


def free_port() -> int:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def test_a_thread(project: Project) -> None:
    result = project.run("""
        import threading, time
        def look_up():
            time.sleep(0.2)
            nn.Embedding(2, 2)(torch.tensor([5]))
        def multiply():
            nn.Linear(2, 2)(torch.ones(3))
        for work in (look_up, multiply):
            threading.Thread(target=work).start()
    """)
    assert result.code == 1
    assert sorted(finding["code"] for finding in result.findings) == ["TLA301", "TLA401"]


def test_an_error_does_not_wait_for_a_busy_thread(project: Project) -> None:
    project.write("""
        import threading
        threading.Thread(target=threading.Event().wait).start()
        F.one_hot(torch.tensor([5]), 2)
    """)
    assert project.python("-m", "torchlint_assert", "probe", "train.py").returncode == 1


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker(project: Project, method: str) -> None:
    source = DATASET.replace("METHOD", method).replace("ITEM", "F.one_hot(torch.tensor(index), 5)")
    result = project.run(source)
    found = {finding["code"]: finding for finding in result.findings}
    assert (result.code, sorted(found), len(result.findings)) == (1, ["TLA302", "TLA901"], 2)
    assert found["TLA302"]["location"]["row"] == project.row("one_hot")
    assert found["TLA302"]["observed"]["worker"] == 0
    assert found["TLA302"]["observed"]["samples"] == [5]
    assert "Traceback" not in result.err


def test_a_batch_that_a_spawned_worker_cannot_collate(project: Project) -> None:
    source = DATASET.replace("METHOD", "spawn").replace("ITEM", "torch.ones(1 + (index == 5))")
    finding = project.run(source, "--ignore", "TLA9").only
    assert (finding["code"], finding["observed"]["samples"]) == ("TLA403", [4, 5])
    assert finding["location"]["row"] == project.row("list(DataLoader")


def test_ranks_that_the_script_starts(project: Project) -> None:
    result = project.run(
        RANKS
        + """
    def start(rank):
        dist.init_process_group("gloo", store=dist.FileStore("store", 2), rank=rank, world_size=2)
        train(rank)
    if __name__ == "__main__":
        import os
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        torch.multiprocessing.start_processes(start, nprocs=2, start_method="fork")
    """
    )
    assert (result.code, result.only["observed"]["rank"], result.out) == (1, 1, "")


@pytest.mark.parametrize("launcher", ["torchrun", "accelerate"])
def test_two_ranks_on_gloo(project: Project, launcher: str) -> None:
    port = free_port()
    command = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    if launcher == "accelerate":
        pytest.importorskip("accelerate")
        # Only this kind of launch makes accelerate start several processes without MPI.
        command = (
            "accelerate.commands.launch --multi_gpu --num_processes 2 "
            f"--main_process_ip 127.0.0.1 --main_process_port {port}"
        )
    project.write(RANKS + "    dist.init_process_group('gloo')\n    train(dist.get_rank())")
    probe = "-m torchlint_assert probe --output-format json --output-file found.json train.py"
    done = project.python("-m", *command.split(), *probe.split(), GLOO_SOCKET_IFNAME="lo")

    assert done.returncode != 0
    assert "finished" not in done.stdout
    first, second = (json.loads((project.path / f"found.json.rank{n}").read_text()) for n in (0, 1))
    assert first == []
    assert [(f["observed"]["rank"], f["observed"]["step"]) for f in second] == [(1, 3)]


def test_ranks_share_what_is_kept_aside(project: Project) -> None:
    project.write("""
        import torch.distributed as dist
        dist.init_process_group("gloo")
        if dist.get_rank() == 0:
            torch.save("from rank 0", "shared.pt")
        dist.barrier()
        print(torch.load("shared.pt"))
        torch.optim.SGD([torch.ones(1)], lr=1).step()
    """)
    launch = f"torch.distributed.run --nproc-per-node 2 --master-port {free_port()}"
    command = f"-m {launch} --master-addr 127.0.0.1 -m torchlint_assert probe --steps 1 train.py"
    done = project.python(
        *command.split(), GLOO_SOCKET_IFNAME="lo", TMPDIR=str(project.path.parent)
    )
    assert (done.returncode, done.stdout.count("from rank 0")) == (0, 2), done.stderr
    assert not (project.path / "shared.pt").exists()


@pytest.mark.parametrize(("tasks", "name"), [("4", "found.txt.rank3"), ("1", "found.txt")])
def test_each_task_of_srun_has_its_own_report(project: Project, tasks: str, name: str) -> None:
    project.write("")
    command = ["-m", "torchlint_assert", "probe", "--output-file", "found.txt", "train.py"]
    project.python(*command, SLURM_PROCID="3", SLURM_STEP_NUM_TASKS=tasks)
    assert [path.name for path in project.path.glob("found*")] == [name]


def test_a_rank_that_is_stuck_in_native_code_still_leaves(project: Project) -> None:
    project.write("""
        import ctypes, os, signal, threading
        from torchlint_assert.probe import signals
        signals.GRACE = 0.1
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGTERM)).start()
        mutex, libc = ctypes.create_string_buffer(128), ctypes.CDLL(None)
        libc.pthread_mutex_lock(mutex), libc.pthread_mutex_lock(mutex)
    """)
    done = project.python("-m", "torchlint_assert", "probe", "train.py", RANK="0", WORLD_SIZE="2")
    assert done.returncode == 143


LIGHTNING = """
import pickle
def load(name):
    labels = torch.tensor(pickle.load(open(name, "rb")))
    return DataLoader(TensorDataset(torch.ones(len(labels), 2), labels), 2)
trainer = L.Trainer(accelerator="cpu", devices=2, strategy="ddp", max_epochs=1, logger=False)
trainer.fit(Module(nn.Linear(2, 3)), load("train.pkl"), load("val.pkl"))
"""


def run_lightning(project: Project, last: int, *options: str):
    pytest.importorskip("lightning")
    for name, labels in (("train", [0, 1] * 8), ("val", [0] * 11 + [last])):
        (project.path / f"{name}.pkl").write_bytes(pickle.dumps(labels))
    project.write(
        "\nimport os; os.environ['GLOO_SOCKET_IFNAME'] = 'lo'" + LIGHTNING_MODULE + LIGHTNING
    )
    return project.probe(*options, "train.py")


def test_a_rank_that_lightning_starts(project: Project) -> None:
    result = run_lightning(project, 3, "--scan")
    observed = result.only["observed"]
    assert (result.code, observed["rank"], observed["samples"]) == (1, 1, [11])
    assert "Traceback" not in result.err
    row = project.row("trainer.fit")
    assert all(f"for training at train.py:{row} on rank {rank}" in result.err for rank in (0, 1))


def test_the_ranks_that_lightning_starts_are_recorded_together(project: Project) -> None:
    result = run_lightning(project, 2, "--record")
    assert (result.code, result.err.count("with bounds")) == (0, 2), result.err
    assert "in 0 to 2" in result.err
