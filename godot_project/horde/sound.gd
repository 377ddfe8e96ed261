extends AudioStreamPlayer
## A sound that is made at the start from a falling tone and noise, and so needs no file.

const RATE := 22050

@export var seconds := 0.1
@export var hertz := 440.0
@export_range(0.0, 1.0) var noise := 0.0


func _ready() -> void:
	var count := int(seconds * RATE)
	var samples := PackedByteArray()
	samples.resize(count * 2)
	var phase := 0.0
	for index: int in count:
		var left := 1.0 - float(index) / count
		phase += hertz * (0.3 + 0.7 * left) / RATE
		var level := lerpf(pingpong(phase * 4.0, 2.0) - 1.0, randf_range(-1.0, 1.0), noise)
		samples.encode_s16(index * 2, int(level * left * left * 32000.0))
	var wave := AudioStreamWAV.new()
	wave.format = AudioStreamWAV.FORMAT_16_BITS
	wave.mix_rate = RATE
	wave.data = samples
	stream = wave


## A horde makes far more events than anyone could hear, so a sound ends before it starts again.
func sound() -> void:
	if not playing:
		pitch_scale = randf_range(0.85, 1.15)
		play()
