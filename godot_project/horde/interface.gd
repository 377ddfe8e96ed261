extends CanvasLayer
## The bars and the labels, and the keys that do not move the player. It goes on during a pause.

const Horde := preload("horde.gd")
const ZOOM_STEP := 1.15
const NEWS_SECONDS := 2.0

var _news := ""
var _news_left := 0.0
var _is_following := false

@onready var _game: Horde = owner


func _process(delta: float) -> void:
	_news_left -= delta
	%Score.text = "%d" % _game.score
	%Census.text = "Wave %d    %d enemies" % [_game.wave, _game.spawned - _game.killed]
	%Health.value = _game.player.health
	%BossHealth.visible = _game.boss_id != 0
	%News.text = _headline()
	if not _is_following:
		_follow_picked()


func _exit_tree() -> void:
	get_tree().paused = false


func _unhandled_input(event: InputEvent) -> void:
	if not event.is_pressed() or event.is_echo():
		return
	if event is InputEventKey:
		_on_key(event.physical_keycode)
	elif event is InputEventMouseButton:
		_on_button(event.button_index)


func _on_key(key: Key) -> void:
	match key:
		KEY_E:
			_game.set_door_shut(not _game.is_door_shut())
		KEY_P, KEY_ESCAPE:
			get_tree().paused = not get_tree().paused
		KEY_R:
			_game.restart()
		KEY_K:
			_game.save_game()
		KEY_L:
			_game.load_game()


func _on_button(button: MouseButton) -> void:
	match button:
		MOUSE_BUTTON_RIGHT:
			_game.pick(_game.get_global_mouse_position())
		MOUSE_BUTTON_WHEEL_UP, MOUSE_BUTTON_WHEEL_DOWN:
			var factor := ZOOM_STEP if button == MOUSE_BUTTON_WHEEL_UP else 1.0 / ZOOM_STEP
			%Camera.zoom = (%Camera.zoom * factor).clampf(0.42, 3.0)


func _headline() -> String:
	if _news_left > 0.0:
		return _news
	if _game.player.health <= 0.0:
		return "Overrun. Press R to try again."
	return "Paused" if get_tree().paused else ""


func _follow_picked() -> void:
	_is_following = true
	var enemy: Variant = await _game.swarm.find_enemy(_game.picked) if _game.picked != 0 else null
	var title := "The queen" if _game.picked < 0 else "Enemy %d" % _game.picked
	%Picked.text = "%s: health %d" % [title, enemy.health] if enemy else ""
	_is_following = false


func _on_announced(text: String) -> void:
	_news = text
	_news_left = NEWS_SECONDS


func _on_boss_data_ready(boss: Array) -> void:
	%BossHealth.value = 100.0 * boss[0].health / Horde.BOSS_HEALTH
