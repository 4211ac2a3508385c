"""A short run of the fault trials. docs/operations.md has the long one."""

import pytest

from scripts.faults.rigs import Single, WithCluster, WithSentinel
from scripts.faults.trial import Trial, schedule
from scripts.harness import SteppedClock

pytestmark = pytest.mark.long

STEPS = {
    Single: [
        ["kill", "step_clock"],
        ["pause", "kill_replay"],
        ["restart", "cut_push"],
        ["fill"],
        ["partition", "deny_holder"],
        ["cut_commit"],
    ],
    WithSentinel: [["planned_failover", "kill"], ["freeze_primary"], ["crash_primary"]],
    WithCluster: [["move_slot"], ["switch_shard"], ["crash_shard"], ["freeze_shard"]],
}


@pytest.mark.parametrize(
    "rig", [Single, WithCluster, pytest.param(WithSentinel, marks=pytest.mark.slow)]
)
def test_each_fault_loses_nothing(tmp_path, rig):
    missing = set() if SteppedClock.if_available(tmp_path) else {"step_clock"}
    trial = Trial(rig, tmp_path, seed=1, workers=2)
    assert trial.run([set(step) - missing for step in STEPS[rig]]) == []
    assert trial.tally["confirmed"] > 0 < trial.tally["reads"]


def test_a_schedule_has_every_fault_and_these_steps_cover_them():
    for rig in STEPS:
        assert {fault for step in schedule(rig, 10, 0) for fault in step} == set(rig.FAULTS)
    tried = {fault for steps in STEPS.values() for step in steps for fault in step}
    assert tried == {*Single.FAULTS, *WithSentinel.FAULTS, *WithCluster.FAULTS}


def test_the_trial_fails_without_the_fence(tmp_path):
    """A paused worker does no harm if it happens to notice the lost lease before it writes."""
    trials = (Trial(Single, tmp_path / str(seed), seed, 2, fenced=False) for seed in range(8))
    assert any(trial.run([["pause"]]) for trial in trials)
