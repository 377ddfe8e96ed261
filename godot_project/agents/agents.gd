extends Node2D
## Agents steered through a noise field that was generated in the background. They are drawn
## straight from the GPU, and the first one is read back, a few frames late, for a marker.

var _first := Vector2.ZERO
var _reads := 0

@onready var _flow: ComputePipeline = $Flow
@onready var _generate: ComputeKernel = $Generate
@onready var _agents: ComputeBuffer = $Flow/Agents


func _ready() -> void:
	_agents.data_ready.connect(_on_positions)
	await _generate.dispatch().wait_async()
	print("The field is ready; steering %d agents." % _agents.count)
	_flow.run_mode = ComputePipeline.RUN_PROCESS


func _exit_tree() -> void:
	print("After %d reads, the first agent is at %s." % [_reads, _first])


func _draw() -> void:
	draw_circle(_first, 14.0, Color.WHITE, false, 2.0)


func _on_positions(positions: PackedVector2Array) -> void:
	_first = positions[0]
	_reads += 1
	queue_redraw()
