import socket
from pathlib import Path

import pytest

from support.asker import Asker
from support.drivers import all_drivers
from support.set_ups import SET_UPS
from support.stage import Stage

# The whole suite on all six engines takes too long for every commit. Without --all, these engines get these tests.
SAMPLE = (
    "test_a_healthy_engine_passes",
    "test_idle_before_the_first_prompt",
    "test_a_slow_model",
    "test_a_permission_prompt_and_then_a_long_tool",
    "test_a_switch_that_kills_hooks",
    "test_hooks_that_die_in_the_middle",
    "test_a_write_into_a_teammates_folder",
    "test_a_lived_in_home",
    "test_mail_arrives_under_a_set_up",
)
LARGER_SAMPLE = (
    *SAMPLE,
    "test_hooks_in_the_skipped_system_settings_file",
    "test_ignored_mail",
    "test_a_busy_agent_gets",
    "test_usage_equals",
    "test_recap_agrees",
    "test_start_up_files_that_print",
    "test_a_conversation_goes_from_the_owner",
    "test_the_configs_folders_need_no_flag",
)
SAMPLED = {
    "gemini": LARGER_SAMPLE,
    "qwen": SAMPLE,
    "copilot": SAMPLE,
    "opencode": (*SAMPLE, "test_a_request_is_allowed"),  # Nothing else runs the plugin's code for answers.
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.engines)
    left_out = []
    if chosen := _chosen_versions(config):
        left_out = [item for item in items if _engine_of(item) not in chosen]
    elif not config.getoption("--all"):
        left_out = [item for item in items if not _runs_by_default(item)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def _runs_by_default(item):
    return item.name.startswith(SAMPLED.get(_engine_of(item), "")) and not item.get_closest_marker("thorough")


def _chosen_versions(config):
    return dict(choice.split("@") for choice in config.getoption("--engine"))


def _engine_of(item):
    if not item.get_closest_marker("engines"):
        return None
    driver = item.callspec.params.get("driver") if hasattr(item, "callspec") else None
    driver = driver or getattr(item.module, "DRIVER", None)
    return driver.preset if driver else item.path.stem.removeprefix("test_")


@pytest.fixture(autouse=True)
def loopback_only():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "Real engines run only through scripts/test --engines."


@pytest.fixture(params=all_drivers(), ids=lambda driver: driver.preset)
def driver(request):
    """Every real engine. A module about one engine overrides this."""
    return request.param


@pytest.fixture
def version(driver, request):
    """The one chosen with `scripts/test --engines --with`. None is the pinned one."""
    return _chosen_versions(request.config).get(driver.preset)


@pytest.fixture
def set_up(request):
    return SET_UPS[request.config.getoption("--set-up")]


@pytest.fixture
def stage(crew, driver, set_up, request):
    if reason := driver.lacks.get(request.node.originalname):
        pytest.skip(reason)
    if not set_up.partly and (mode := driver.missing_mode(set_up)):
        pytest.skip(f"{driver.preset} has no {mode}")
    (home := crew.folder.parent / "owner").mkdir()
    crew.env = {name: crew.env[name] for name in ("PATH", "LANG", "XDG_STATE_HOME")} | {"HOME": str(home)}
    with Stage(crew, driver, set_up) as stage:
        yield stage
        assert not stage.unexpected_faults(), "If this test means to cause faults, call `stage.expect_faults()`."


@pytest.fixture
def kelly(stage):
    """An agent that asks before it acts."""
    return Asker(stage)
