from tickets.models.states import TaskEnd
from tickets.models.tables import Run
from worker import files
from worker.journal.subagent import as_stored
from worker.tools.delegate import Delegate
from worker.turn.task_names import named, note_on_earlier, set_aside


def delegated(earlier, call, *tasks, resume=(), end=TaskEnd.DONE):
    tasks = named(Delegate(tasks=list(tasks)).tasks, resume, earlier, call)
    earlier |= {task.name: Run(name=task.name, call=call, task=as_stored(task), end=end) for task in tasks}
    return [task.name for task in tasks]


def test_a_task_with_no_name_gets_a_new_one_and_keeps_it_across_a_crash():
    earlier = {}
    assert delegated(earlier, 2, "Count.") == ["task-1"]
    for _ in range(2):
        names = delegated(earlier, 3, "Count.", {"name": "Task-2", "task": "Sort."}, "Count.")
        assert names == ["task-3", "Task-2", "task-4"]


def test_an_interrupted_call_that_is_made_again_has_the_same_names():
    earlier = {}
    assert delegated(earlier, 2, "Count.", "Sort.", end=None) == ["task-1", "task-2"]
    assert delegated(earlier, 5, "Sort.", "Add.", "Count.", resume=["task-1"]) == ["task-2", "task-3", "task-4"]


def test_a_name_that_is_used_again_keeps_the_earlier_patch_and_says_where(tmp_path):
    files.write(tmp_path, "tasks/north/changes.patch", b"first")
    started, new = Run(id=6, name="north", spent_steps=1), Run(id=7, name="north", spent_steps=0)
    set_aside(tmp_path, started)
    assert not note_on_earlier(tmp_path, started)
    for _ in range(2):
        set_aside(tmp_path, new)
    folder = note_on_earlier(tmp_path, new).partition("$SCRATCH/")[2]
    assert files.listing(tmp_path, "tasks") == [f"{folder}/changes.patch"] and folder != "tasks/north"
