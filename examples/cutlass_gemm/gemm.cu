// c = a * transpose(b), by one of CUTLASS's warp-specialised kernels for Hopper.
#if !__has_include(<cutlass/cutlass.h>)
#error                                                                                             \
    "CUTLASS's headers are missing; in this kernel's folder, run: pip install --no-deps --target nvidia nvidia-cutlass==4.2.0.0"
#endif

#include <cutlass/cutlass.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <tiletune_host.h>

namespace schedules {

struct pingpong {
    using Mainloop = cutlass::gemm::KernelTmaWarpSpecializedPingpong;
    using Epilogue = cutlass::epilogue::TmaWarpSpecialized;
    using Tiles = cutlass::gemm::PersistentScheduler;
};

struct cooperative {
    using Mainloop = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
    using Epilogue = cutlass::epilogue::TmaWarpSpecializedCooperative;
    using Tiles = cutlass::gemm::PersistentScheduler;
};

// Blocks share the work of a tile along k, and add up through the workspace.
struct stream_k : cooperative {
    using Tiles = cutlass::gemm::StreamKScheduler;
};

} // namespace schedules

namespace {

using Schedule = schedules::SCHEDULE;
using Half = cutlass::half_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Hopper = cutlass::arch::Sm90;
using TensorCores = cutlass::arch::OpClassTensorOp;
using Tile = cute::Shape<cute::Int<BLOCK_ROWS>, cute::Int<BLOCK_COLUMNS>, cute::_64>;
using Cluster = cute::Shape<cute::Int<CLUSTER_ROWS>, cute::Int<CLUSTER_COLUMNS>, cute::_1>;
constexpr int ALIGNED_TO = 8; // elements: TMA moves 16 bytes at a time

using Epilogue = cutlass::epilogue::collective::CollectiveBuilder<
    Hopper, TensorCores, Tile, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float,
    float, void, Rows, ALIGNED_TO, Half, Rows, ALIGNED_TO, Schedule::Epilogue>::CollectiveOp;
using StagesThatFit =
    cutlass::gemm::collective::StageCountAutoCarveout<int(sizeof(Epilogue::SharedStorage))>;
using Mainloop =
    cutlass::gemm::collective::CollectiveBuilder<Hopper, TensorCores, Half, Rows, ALIGNED_TO, Half,
                                                 Columns, ALIGNED_TO, float, Tile, Cluster,
                                                 StagesThatFit, Schedule::Mainloop>::CollectiveOp;
using Kernel = cutlass::gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue,
                                                    Schedule::Tiles>;
using Gemm = cutlass::gemm::device::GemmUniversalAdapter<Kernel>;

struct State {
    Gemm::Arguments arguments;
    Gemm gemm;
};

Gemm::Arguments make_arguments(const tiletune_call *call) {
    const tiletune_argument &c = call->arguments[0], &a = call->arguments[1],
                            &b = call->arguments[2];
    int m = int(a.sizes[0]), n = int(b.sizes[0]), k = int(a.sizes[1]);
    auto rows_of = [](int64_t length) { return cute::make_stride(length, cute::_1{}, int64_t(0)); };
    Gemm::Arguments arguments{
        cutlass::gemm::GemmUniversalMode::kGemm,
        {m, n, k},
        {static_cast<const Half *>(a.data), rows_of(k), static_cast<const Half *>(b.data),
         rows_of(k)},
        {{1.0f, 0.0f}, nullptr, rows_of(n), static_cast<Half *>(c.data), rows_of(n)}};
    cudaGetDevice(&arguments.hw_info.device_id);
    arguments.hw_info.sm_count =
        cutlass::KernelHardwareInfo::query_device_multiprocessor_count(arguments.hw_info.device_id);
    arguments.scheduler.max_swizzle_size = int(call->arguments[3].integer);
    return arguments;
}

int answer(tiletune_call *call, cutlass::Status status) {
    return status == cutlass::Status::kSuccess
               ? 0
               : tiletune_refuse(call, cutlassGetStatusString(status));
}

} // namespace

TILETUNE_EXPORT size_t gemm_workspace(tiletune_call *call) {
    return Gemm::get_workspace_size(make_arguments(call));
}

TILETUNE_EXPORT int gemm_prepare(tiletune_call *call) {
    State *state = new State{make_arguments(call), Gemm{}};
    call->state = state;
    return answer(call, Gemm::can_implement(state->arguments)) ||
           answer(call, state->gemm.initialize(state->arguments, call->workspace,
                                               cudaStream_t(call->stream)));
}

// Stream-K's flags must be cleared before each run, so that counts in the time.
TILETUNE_EXPORT int gemm(tiletune_call *call) {
    State *state = static_cast<State *>(call->state);
    cudaStream_t stream = cudaStream_t(call->stream);
    return answer(call, Kernel::initialize_workspace(state->arguments, call->workspace, stream)) ||
           answer(call, state->gemm.run(stream));
}

TILETUNE_EXPORT void gemm_release(tiletune_call *call) {
    delete static_cast<State *>(call->state);
}
