extends CoreCase
## ComputeServer.self_test, which also takes every library stage to each target.

const CHECKS := 20


func timeout_seconds() -> float:
	return 300.0


func test_it_passes_and_describes_the_machine():
	var outcome = await ComputeServer.self_test().wait_async()
	check(outcome.passed, outcome.report)
	var trials := CHECKS * (3 if ComputeServer.has_device() else 1)
	for part in [
		"%d of %d trials passed" % [trials, trials],
		Engine.get_version_info().string,
		RenderingServer.get_video_adapter_name() if ComputeServer.has_device() else "Device: none",
		"max_workgroup_invocations",
		"ComputeGrid: CPU "
	]:
		check(part in outcome.report, "%s is not in\n%s" % [part, outcome.report])


func test_it_can_be_waited_for_and_cancelled():
	var cancelled := ComputeServer.self_test()
	await until(func(): return cancelled.get_progress() > 0.0)
	check(cancelled.get_progress() < 0.5)
	cancelled.cancel()
	equal(cancelled.error, ERR_SKIP)
	check(ComputeServer.self_test().wait().passed)


func test_other_threads_are_refused():
	expect_error("self_test works only on the main thread")
	refused(await on_thread(ComputeServer.self_test), ERR_UNAVAILABLE)


func test_each_check_fails_on_a_device_that_computes_nothing():
	if not OS.has_environment("TEST_DRIVER"):
		skip("it needs the test driver")
		return
	allow_refusals()
	OS.set_environment("TEST_DRIVER_DROP", "dispatches")
	var outcome = ComputeServer.self_test().wait()
	OS.unset_environment("TEST_DRIVER_DROP")
	equal(outcome.passed, false)
	equal(outcome.report.count("\nFAILED "), CHECKS * 2, outcome.report)
