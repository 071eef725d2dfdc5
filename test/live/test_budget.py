import pytest

from lcc_validator.live.budget import CpuBudget, Work


def test_a_long_check_holds_up_only_the_next_check():
    budget = CpuBudget()
    budget.spend(Work.FULL_CHECKS, 20.0, now=0.0)

    assert [budget.affordable_at(work) > 0 for work in Work] == [False, False, True]


def test_all_work_together_keeps_to_its_share_and_each_kind_gets_some():
    budget, used_s, frame_at = CpuBudget(), dict.fromkeys(Work, 0.0), 0.0
    for now in (step / 10 for step in range(60_000)):
        if now >= frame_at:
            used_s[Work.FRAMES] += 0.1
            frame_at = budget.next_frame_at(0.1, now, urgent=False)
        for work, cpu_s in ((Work.TRACKING, 0.5), (Work.FULL_CHECKS, 3.0)):
            if now >= budget.affordable_at(work):
                used_s[work] += cpu_s
                budget.spend(work, cpu_s, now)

    assert sum(used_s.values()) / 6000 == pytest.approx(0.43, abs=0.01)
    assert min(used_s.values()) / 6000 > 0.02


def test_a_debt_of_frames_is_paid_off_without_a_pause():
    budget = CpuBudget()
    budget.spend(Work.FRAMES, 10.0, now=0.0)

    assert 0.2 < budget.next_frame_at(0.1, 0.0, urgent=False) < 0.5
