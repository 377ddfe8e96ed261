extends RefCounted
## Bakes skeletal animation to a texture, so that a MultiMesh can play it with no skeleton.
## Copy this file and [code]baked_animation.gdshaderinc[/code], which reads the texture.


## Each clip gets [param frames] rows, from its start to its end, and each bone three texels of a
## row. The texture serves every mesh with the same skin. The model must be in the scene tree.
static func bake(
	mesh: MeshInstance3D, player: AnimationPlayer, clips: PackedStringArray, frames := 32
) -> ImageTexture:
	var skeleton: Skeleton3D = mesh.get_node(mesh.skeleton)
	var skin := mesh.skin if mesh.skin else skeleton.create_skin_from_rest_transforms()
	var size := Vector2i(skin.get_bind_count() * 3, clips.size() * frames)
	var image := Image.create_empty(size.x, size.y, false, Image.FORMAT_RGBAH)
	for row: int in size.y:
		if row % frames == 0:
			skeleton.reset_bone_poses()
			player.play(clips[floori(float(row) / frames)], 0.0)
		player.seek(player.current_animation_length * (row % frames) / (frames - 1), true)
		for bind: int in skin.get_bind_count():
			var bone_name := skin.get_bind_name(bind)
			var bone := skeleton.find_bone(bone_name) if bone_name else skin.get_bind_bone(bind)
			var pose := skeleton.get_bone_global_pose(bone) * skin.get_bind_pose(bind)
			pose = skeleton.global_transform * pose
			for axis: int in 3:
				var texel := Color(
					pose.basis.x[axis], pose.basis.y[axis], pose.basis.z[axis], pose.origin[axis]
				)
				image.set_pixel(bind * 3 + axis, row, texel)
	return ImageTexture.create_from_image(image)
