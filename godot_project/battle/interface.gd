extends CanvasLayer
## The labels, the selection box, and the mouse and keys. It goes on during a pause.

const Battle := preload("battle.gd")
const Camera := preload("camera.gd")
const NEWS_SECONDS := 2.0
## A click selects what is this many pixels round it.
const CLICK_REACH := 10.0

var _news := ""
var _news_left := 0.0
var _corner := Vector2.ZERO

@onready var _game: Battle = owner
@onready var _camera: Camera = %Camera
@onready var _box: Panel = $Box


func _process(delta: float) -> void:
	_news_left -= delta
	$Blue.text = "%d" % _game.strengths[Battle.BLUE]
	$Red.text = "%d" % _game.strengths[Battle.RED]
	$Balance.max_value = maxi(_game.strengths[Battle.BLUE] + _game.strengths[Battle.RED], 1)
	$Balance.value = _game.strengths[Battle.BLUE]
	$Selection.text = "%d selected" % _game.selected.size() if _game.selected else ""
	$News.text = _headline()
	%Marker.scale = %Marker.scale.lerp(Vector3.ONE * 0.01, minf(delta * 2.0, 1.0))
	%Marker.visible = %Marker.scale.x > 0.1


func _exit_tree() -> void:
	get_tree().paused = false


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventKey and event.pressed and not event.echo:
		_on_key(event.physical_keycode)
	elif event is InputEventMouseButton:
		_on_button(event)
	elif event is InputEventMouseMotion and _box.visible:
		_stretch_box(event.position)


func _on_key(key: Key) -> void:
	match key:
		KEY_C:
			_game.charge()
		KEY_B:
			var place := _camera.ground_at(get_viewport().get_mouse_position())
			_game.hurl(place, Vector2.UP.rotated(-_camera.yaw))
		KEY_P, KEY_SPACE, KEY_ESCAPE:
			get_tree().paused = not get_tree().paused
		KEY_R:
			_game.restart()
		KEY_K:
			_game.save_game()
		KEY_L:
			_game.load_game()


func _on_button(event: InputEventMouseButton) -> void:
	if event.button_index == MOUSE_BUTTON_RIGHT and event.pressed and _game.selected:
		var place := _camera.ground_at(event.position)
		_game.order(place)
		%Marker.transform = Transform3D(Basis.IDENTITY, _game.field.on_ground(place, 0.4))
	elif event.button_index == MOUSE_BUTTON_LEFT and event.pressed:
		_corner = event.position
		_stretch_box(_corner)
		_box.show()
	elif event.button_index == MOUSE_BUTTON_LEFT and _box.visible:
		_box.hide()
		var box := Rect2(_corner, event.position - _corner).abs()
		box = box.grow(CLICK_REACH) if box.size.length() < CLICK_REACH else box
		var screen := get_viewport().get_visible_rect().size
		_game.select(Rect2(box.position / screen, box.size / screen))


func _stretch_box(to: Vector2) -> void:
	_box.position = _corner.min(to)
	_box.size = (to - _corner).abs()


func _headline() -> String:
	if _news_left > 0.0:
		return _news
	if 0 in _game.strengths:
		var winner := "Red" if _game.strengths[Battle.BLUE] == 0 else "Blue"
		return "%s has won. Press R for another battle." % winner
	return "Paused" if get_tree().paused else ""


func _on_announced(text: String) -> void:
	_news = text
	_news_left = NEWS_SECONDS
