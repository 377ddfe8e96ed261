extends ComputeCase
## Plays the horde demo.

const Match := preload("horde_match.gd")


func configurations() -> Array:
	return ["forward", "headless"]


func timeout_seconds() -> float:
	return 180.0


func ids(enemies):
	return enemies.map(func(enemy): return enemy.id)


func check_census(played):
	var alive = ids(await played.enemies())
	equal(played.game.spawned, alive.size() + played.game.killed, "spawned = alive + killed")
	alive.sort()
	check(
		range(1, alive.size()).all(func(index): return alive[index] != alive[index - 1]),
		"an enemy is doubled"
	)


func test_every_enemy_is_alive_or_was_reported_killed(backend):
	var played = add(Match.new(600, backend))
	var game = played.game
	played.player.is_automatic = false
	for turn in 6:
		played.player.rotation = turn * TAU / 6.0
		played.player.position.y += 20.0
		game.set_door_shut(turn % 2 == 0)
		await played.play(45)
		await check_census(played)
	check(game.killed > 20, "only %d were killed" % game.killed)
	equal(game.score, game.killed)
	check(played.player.health < played.player.FULL_HEALTH, "nothing bit the player")


func test_a_jam_crushes_few_and_presses_none_into_a_wall():
	var played = add(Match.new(2000))
	played.player.is_firing = false
	await played.play(600)
	var places = await played.places()
	equal(places.size(), 1999)
	var nearby = Array(places).filter(
		func(place): return place.distance_to(played.player.position) < 300.0
	)
	check(nearby.size() > 200, "%d enemies are no jam" % nearby.size())
	var crushed = played.crushed_share(places)
	check(crushed < 0.05, "%f of them are crushed" % crushed)
	equal(played.count_in_walls(places), 0)


func test_the_boss_has_a_bar_and_can_be_picked_and_killed():
	var played = add(Match.new(1))
	var game = played.game
	var bar: ProgressBar = game.get_node("%BossHealth")
	played.player.is_firing = false
	await played.play(300)
	var boss = await played.swarm.find_enemy(game.boss_id)
	await game.pick(boss.position + Vector2(5, 5))
	equal(game.picked, game.boss_id)
	await game.pick(boss.position + Vector2(0, 200))
	equal(game.picked, 0)

	played.player.is_firing = true
	var bars = []
	while boss != null and bars.size() < 14:
		played.player.look_at(boss.position)
		await played.play(30)
		bars.append(bar.value)
		boss = await played.swarm.find_enemy(-1)
	check(bars.any(func(value): return value > 10.0 and value < 90.0), "the bar showed %s" % [bars])
	equal([game.boss_id, game.killed, game.score], [0, 1, game.BOSS_SCORE + 1])


func test_a_saved_game_goes_on_and_a_restart_begins_again():
	var played = add(Match.new(400))
	var game = played.game
	await played.play(150)
	game.set_door_shut(true)
	game.save_game()
	# None of these may disturb a save that is under way.
	game.restart()
	game.save_game()
	game.load_game()
	equal(await game.announced, "Saved")
	var saved = [game.spawned, game.killed, await played.enemies()]
	await played.play(60)
	check(game.killed > saved[1], "none was killed after the save")

	game.restart()
	equal([game.spawned, game.is_door_shut(), await played.enemies()], [0, false, []])
	game.load_game()
	equal([game.spawned, game.killed, await played.enemies()], saved)
	check(game.is_door_shut())
	await played.play(60)
	await check_census(played)

	var stored = FileAccess.open(game.save_path, FileAccess.READ).get_var()
	stored[0].killed += 4096
	FileAccess.open(game.save_path, FileAccess.WRITE).store_var(stored)
	game.load_game()
	await check_census(played)
	DirAccess.remove_absolute(game.save_path)


func test_it_steps_by_itself_and_stands_still_in_a_pause():
	var played = add(Match.new(50))
	await played.play(1)
	# A slow machine may skip steps.
	allow_refusals()
	played.game.process_mode = PROCESS_MODE_PAUSABLE
	await until(func(): return played.swarm.clock_frame > 10)
	get_tree().paused = true
	var frame = played.swarm.clock_frame
	await get_tree().create_timer(0.2).timeout
	equal(played.swarm.clock_frame, frame)
	await played.play(0)
	await check_census(played)
	get_tree().paused = false
	await until(func(): return played.swarm.clock_frame > frame)
