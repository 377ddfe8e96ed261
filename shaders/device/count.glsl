#[compute]
#version 450

// Turns a count that only the GPU knows into one piece of a dispatch. The clamp also keeps a
// wild count from reaching the driver.

layout(local_size_x = 1) in;

layout(set = 0, binding = 0, std430) restrict readonly buffer Source {
	uint source[];
};

layout(set = 0, binding = 1, std430) restrict buffer Plan {
	// The first three are copied to the kernel's hidden block.
	uvec4 guard;
	uvec4 first_group;
	uvec4 group_count;
	uvec4 groups;
} plan;

layout(push_constant) uniform Piece {
	uvec3 first;
	uint source_index;
	uvec3 groups;
	// Zero when the source holds three group counts and not a number of elements.
	uint local_size;
	uint capacity;
	bool guarded;
} piece;

void main() {
	// Later pieces keep the first one's count, since the kernel itself may change the source.
	if (piece.first == uvec3(0)) {
		uint i = piece.source_index;
		plan.guard = uvec4(0xFFFFFFFFu);
		if (piece.local_size == 0) {
			plan.group_count.xyz = min(uvec3(source[i], source[i + 1], source[i + 2]), piece.groups);
		} else {
			uint alive = min(source[i], piece.capacity);
			plan.group_count.xyz = uvec3((alive + piece.local_size - 1) / piece.local_size, 1, 1);
			if (piece.guarded) {
				plan.guard.x = alive;
			}
		}
	}
	plan.first_group.xyz = piece.first;
	plan.groups.xyz = min(plan.group_count.xyz - min(plan.group_count.xyz, piece.first), piece.groups);
}
