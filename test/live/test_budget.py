import pytest

from lcc_validator.live.budget import CpuBudget, Work


def test_a_long_check_holds_up_only_the_next_check():
    budget = CpuBudget()
    budget.spend(Work.FULL_CHECKS, 20.0, now=0.0)

    assert [budget.affordable_at(work) > 0 for work in Work] == [False, False, True]


def test_all_work_together_keeps_to_its_share_and_each_kind_gets_some():
    budget, used_s = CpuBudget(), dict.fromkeys(Work, 0.0)
    for now in (step / 10 for step in range(60_000)):
        for work, cpu_s in zip(Work, (0.1, 0.5, 3.0)):
            if now >= budget.affordable_at(work):
                used_s[work] += cpu_s
                budget.spend(work, cpu_s, now + cpu_s)

    assert sum(used_s.values()) / 6000 == pytest.approx(0.43, abs=0.01)
    assert min(used_s.values()) / 6000 > 0.02


@pytest.mark.parametrize("work", [Work.FRAMES, Work.TRACKING])
def test_a_debt_is_paid_off_without_a_pause(work):
    budget = CpuBudget()
    for cpu_s in (30.0, 0.1, 0.1):
        budget.spend(work, cpu_s, now=0.0)

    assert 0.2 < budget.affordable_at(work) <= 1
