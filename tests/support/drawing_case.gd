class_name DrawingCase
extends ComputeCase
## Short ways to make textures, and to look at what a viewport draws.

const TOLERANCE = 0.02


func make_texture(size = Vector3i(4, 4, 1), type = 0, parent = self) -> ComputeTexture:
	var texture := ComputeTexture.new()
	texture.name = "Texels"
	texture.type = type
	texture.size = size
	parent.add_child(texture, true)
	return texture


func make_version(shader_name, version, backend, bindings = {}) -> ComputeKernel:
	var kernel = make_kernel("drawing/" + shader_name, backend)
	kernel.shader_version = version
	for port in bindings:
		kernel.bind(port, bindings[port])
	return kernel


func plain_image(color, side = 2, format = Image.FORMAT_RGBA8) -> Image:
	var image := Image.create(side, side, false, format)
	image.fill(color)
	return image


## A black viewport of 64 x 64. In 3D one unit is one pixel, and the origin is at the lower left.
func make_viewport(is_3d = false) -> SubViewport:
	var viewport := SubViewport.new()
	viewport.size = Vector2i(64, 64)
	viewport.own_world_3d = true
	viewport.render_target_update_mode = SubViewport.UPDATE_ALWAYS
	add(viewport)
	if not is_3d:
		var backdrop := ColorRect.new()
		backdrop.color = Color.BLACK
		backdrop.size = Vector2(64, 64)
		viewport.add_child(backdrop)
		return viewport
	var camera := Camera3D.new()
	camera.set_orthogonal(64, 1, 100)
	camera.position = Vector3(32, 32, 10)
	camera.environment = Environment.new()
	camera.environment.background_mode = Environment.BG_COLOR
	viewport.add_child(camera)
	return viewport


func pixel(viewport, at) -> Color:
	return viewport.get_texture().get_image().get_pixelv(at)


## Asserts that the viewport comes to show these colours, by pixel.
func shows(viewport, expected):
	var deadline = Time.get_ticks_msec() + 5_000
	var seen = {}
	# A software device can spend all that time on its first frame.
	var least_frame = Engine.get_process_frames() + 12
	while Time.get_ticks_msec() < deadline or Engine.get_process_frames() < least_frame:
		await frames(2)
		var worst = 0.0
		for at in expected:
			seen[at] = pixel(viewport, at)
			for channel in 3:
				worst = maxf(worst, absf(seen[at][channel] - expected[at][channel]))
		if worst <= TOLERANCE:
			break
	return near(seen, expected, TOLERANCE)


func draws() -> bool:
	if DisplayServer.get_name() == "headless":
		skip("nothing is drawn")
	return DisplayServer.get_name() != "headless"
