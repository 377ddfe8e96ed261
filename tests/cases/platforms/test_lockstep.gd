extends CoreCase
## The CPU backend gives the same bits on x86-64 and on arm64.

const Match := preload("res://cases/agents/horde_match.gd")
## Taken on x86-64. A change to the demo or to the backend's rounding changes it on all alike.
const DIGEST := "a6568e5f296d85851ab91603b22b53ad"


func configurations():
	return ["headless"]


func timeout_seconds() -> float:
	return 600.0


func test_a_match_of_the_horde_has_the_same_bits_on_every_processor():
	ComputeServer.cpu_threads = 1
	var played = add(Match.new(2000, ComputeServer.BACKEND_CPU))
	await played.play(450)
	ComputeServer.cpu_threads = 0
	var enemies: Array = await played.enemies()
	check(
		enemies.size() > 500 and played.game.spawned > enemies.size(), "some live, some have died"
	)
	equal(var_to_bytes(enemies).hex_encode().md5_text(), DIGEST)
