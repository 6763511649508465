#include "workers/backends/cuda/operands.h"

#include "core/device/tensor_map.h"

bool cuda_encode_map(const Plan *plan, size_t index, void *const *tensors, DriverTensorMap *encoded,
                     Error *error) {
    const TensorMapPlan *map = &plan->tensor_maps[index];
    size_t tensor_index = map->tensor, rank = map->box.rank;
    const TensorPlan *tensor = &plan->tensors[tensor_index];
    if (type_size(tensor->type) > 8)
        return fail(error, ERROR_INPUT, "no tensor map has elements of %s",
                    type_names[tensor->type]);
    if (!tensor->elements) { // the driver would refuse it, and the kernel has no use for it
        memset(encoded, 0, sizeof *encoded);
        return true;
    }
    // The driver lists dimensions innermost first, and takes strides from the second.
    uint64_t sizes[MOST_DIMENSIONS] = {0}, strides[MOST_DIMENSIONS] = {0};
    unsigned box[MOST_DIMENSIONS] = {0}, steps[MOST_DIMENSIONS];
    uint64_t element = (uint64_t)type_size(tensor->type), low_bits = 0;
    for (size_t i = 0; i < rank; i++) {
        sizes[i] = (uint64_t)tensor->layout.shape.sizes[rank - 1 - i];
        strides[i] = (uint64_t)tensor->layout.strides[rank - 1 - i] * element;
        low_bits |= i ? strides[i] : 0;
        box[i] = (unsigned)map->box.sizes[rank - 1 - i];
        steps[i] = 1;
    }
    uint64_t box_bytes = box[0] * element;
    if (sizes[0] > 1 && strides[0] != element)
        return fail(error, ERROR_INPUT, "the tensor's last stride must be 1");
    if ((tensor->layout.alignment | tensor->layout.offset * (int64_t)element) % 16)
        return fail(error, ERROR_INPUT, "the tensor must be aligned to 16 bytes or more");
    if ((box_bytes | low_bits) % 16)
        return fail(error, ERROR_INPUT,
                    "rows of the tensor and of the box must be multiples of 16 bytes");
    if (map->swizzle && box_bytes > (uint64_t)map->swizzle)
        return fail(error, ERROR_INPUT, "a row of the box is wider than the swizzle");
    int swizzle = map->swizzle == 128 ? DRIVER_TENSOR_MAP_SWIZZLE_128B : (int)map->swizzle / 32;
    return driver_check(driver.tensor_map_encode(encoded, tensor_map_type(tensor->type),
                                                 (unsigned)rank, tensors[tensor_index], sizes,
                                                 strides + 1, box, steps, 0, swizzle,
                                                 DRIVER_TENSOR_MAP_L2_PROMOTION_L2_128B, 0),
                        ERROR_INPUT, "the driver refused it", error);
}

void *cuda_operand(const LaunchPlan *plan, size_t index, void *const *tensors,
                   DriverTensorMap *maps, Arena *structs) {
    const Operand *operand = &plan->launch->operands[index];
    if (operand->is_struct) {
        void *bytes = arena_allocate(structs, operand->bytes, 1);
        plan_pack_struct(plan, operand, tensors, bytes);
        return bytes;
    }
    size_t position = operand->first;
    const Argument *argument = &plan->launch->arguments[position];
    return argument->kind == ARGUMENT_SCALAR   ? (void *)&plan->scalars[position]
           : argument->kind == ARGUMENT_TENSOR ? (void *)&tensors[plan->tensors[position]]
                                               : (void *)&maps[argument->map];
}

DriverLaunch cuda_launch_config(const LaunchPlan *plan, DriverHandle stream,
                                DriverLaunchAttribute attributes[MOST_LAUNCH_ATTRIBUTES]) {
    DriverLaunch launch = {
        .shared = (unsigned)plan->shared, .stream = stream, .attributes = attributes};
    DriverLaunchAttribute cluster = {.id = DRIVER_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    for (int axis = 0; axis < 3; axis++) {
        launch.grid[axis] = (unsigned)plan->grid[axis];
        launch.block[axis] = (unsigned)plan->block[axis];
        cluster.cluster[axis] = (unsigned)plan->cluster[axis];
    }
    if (plan->cluster[0] * plan->cluster[1] * plan->cluster[2] > 1)
        attributes[launch.attribute_count++] = cluster;
    if (plan->is_dependent)
        attributes[launch.attribute_count++] = (DriverLaunchAttribute){
            .id = DRIVER_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, .is_allowed = 1};
    return launch;
}
