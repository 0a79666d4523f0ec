"""The package in a process: its imports, its threads and its end."""

import pytest

from checks import output_of


def test_it_imports_no_other_library():
    assert output_of("import inlay, sys; print({'numpy', 'torch', 'inspect'} & set(sys.modules))") == "set()\n"


@pytest.mark.parametrize("steps", ["inlay numpy torch", "torch numpy inlay", "numpy inlay torch"])
def test_it_lives_beside_numpy_and_pytorch(steps):
    program = f"""
def use(library):
    a = library.ones((300, 300), dtype=library.float64) + library.eye(300)
    print(round(float(library.linalg.det(a @ a))))

for name in "{steps} {steps}".split():
    use(__import__(name))
"""
    assert output_of(program) == f"{301**2}\n" * 6


@pytest.mark.parametrize("statement", ["a @ a", "a.sum()", "a[a > 0] = 1", "a += 1", "xp.sort(a)", "a.tolist()"])
def test_a_long_op_lets_other_threads_run(statement):
    # Python itself would not hand its lock over for an hour.
    program = f"""
import itertools, sys, threading, inlay as xp
a, go, has_run = xp.ones((300, 300)), threading.Event(), []
sys.setswitchinterval(3600)
threading.Thread(target=lambda: (go.wait(), has_run.append(True))).start()
go.set()
for _ in itertools.takewhile(lambda _: not has_run, range(100_000)):
    {statement}
print(has_run)
"""
    assert output_of(program) == "[True]\n"


def test_it_ends_while_daemon_threads_are_in_ops():
    program = """
import threading, inlay as xp
def forever(work, started):
    while True:
        work()
        started.set()
a = xp.ones((200, 200))
for work in (lambda: (a @ a).sum(), lambda: xp.vmap(lambda x: [x * i for i in range(999)])(a), lambda: a + a > 0):
    started = threading.Event()
    threading.Thread(target=forever, args=(work, started), daemon=True).start()
    started.wait()
print("done")
"""
    assert output_of(program) == "done\n"


def test_a_forked_child_computes():
    program = """
import multiprocessing, warnings, inlay as xp
warnings.simplefilter("ignore", DeprecationWarning)
def total(a):
    return (a @ a + xp.exp(a - 1)).sum()
a = xp.ones((500, 500))
print(float(total(a)))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*map(float, pool.map(total, [a, a])))
"""
    assert output_of(program).split() == [str(501.0 * 500**2)] * 3
