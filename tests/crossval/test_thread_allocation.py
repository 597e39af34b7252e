"""The allocation of idle cores to unfinished searches."""

from slidcli.crossval.thread_allocation import open_thread_allocator


def test_idle_cores_are_distributed_without_oversubscription(tmp_path):
    task_count = 5
    thread_counts = []
    with open_thread_allocator(tmp_path, task_count, core_count=4) as allocator:
        for finished_count in range(task_count):
            task_indices = range(finished_count, task_count)
            thread_counts.append([int(allocator.get_allocation(index)) for index in task_indices])
            allocator.mark_finished(finished_count)
    assert thread_counts == [[1] * 5, [1] * 4, [1, 1, 2], [2, 2], [4]]


def test_allocator_deletes_its_temporary_file(tmp_path):
    with open_thread_allocator(tmp_path, task_count=5, core_count=4) as allocator:
        allocator.mark_finished(0)
    assert not list(tmp_path.iterdir())
