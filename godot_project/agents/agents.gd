extends Node2D
## Agents steered through a noise field that was generated in the background. They are drawn
## straight from the GPU. A switch has the first one read back, a few frames late, for a marker.

var _first := Vector2.ZERO

@onready var _agents: ComputeBuffer = $Flow/Agents


func _ready() -> void:
	_agents.data_ready.connect(_on_positions)


func _draw() -> void:
	if _agents.auto_read:
		draw_circle(_first, 14.0, Color.WHITE, false, 2.0)


func _on_follow_toggled(follows: bool) -> void:
	_agents.auto_read = follows
	queue_redraw()


func _on_positions(positions: PackedVector2Array) -> void:
	_first = positions[0]
	queue_redraw()
