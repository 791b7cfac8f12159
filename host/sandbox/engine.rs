//! Engine settings.

use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, WasmBacktraceDetails};

/// How many tools may be nested under a call. The pool has room for all of them, so a nested call
/// never queues behind its own caller.
pub(crate) const MAX_NESTING: u32 = 4;

// For one component. Python, the largest in common use, has 14 core instances, 4 tables and 1 memory.
pub(super) const MAX_CORE_INSTANCES: u32 = 256;
pub(super) const MAX_TABLES: u32 = 32;
pub(super) const MAX_MEMORIES: u32 = 8;
/// Python's function table has about 6,000 elements, and more with native extensions.
const MAX_TABLE_ELEMENTS: usize = 100_000;

/// Settings that shape machine code, which the compiling process and the running one must share.
pub(super) fn for_compiling() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .concurrency_support(false)
        // A run may be replayed on another CPU.
        .relaxed_simd_deterministic(true)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        // Only a debugger needs it, and registering it slows loading.
        .native_unwind_info(false)
        // It only serves offsets in backtraces, and would be a sixth of the mapped file.
        .generate_address_map(false)
        .async_stack_zeroing(true);
    config
}

pub(super) fn for_running(calls: u32, spares: u32) -> wasmtime::Result<Engine> {
    let instances = calls.saturating_mul(MAX_NESTING + 1).saturating_add(spares);
    let calls = calls.saturating_add(spares);
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances)
        .total_stacks(instances)
        .total_core_instances(instances.saturating_mul(MAX_CORE_INSTANCES))
        .max_core_instances_per_component(MAX_CORE_INSTANCES)
        // Enough for every call to be of the largest kind, or for all to be nested as deeply as allowed.
        .total_memories(calls.saturating_mul(MAX_MEMORIES))
        .total_gc_heaps(instances)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .total_tables(calls.saturating_mul(MAX_TABLES))
        .max_tables_per_component(MAX_TABLES)
        .max_tables_per_module(MAX_TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        // Bookkeeping grows with a module's functions; interpreters have tens of thousands.
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(32 << 20)
        // Resetting the pages that a call dirtied is far quicker than unmapping and faulting them in.
        .linear_memory_keep_resident(16 << 20)
        .table_keep_resident(256 << 10)
        .async_stack_keep_resident(16 << 10)
        .pagemap_scan(Enabled::Auto);
    let mut config = for_compiling();
    // Compiling happens in another process, so this one needs no threads for it.
    config.parallel_compilation(false);
    Engine::new(config.clone().allocation_strategy(InstanceAllocationStrategy::Pooling(pool))).or_else(|error| {
        tracing::warn!("calls will be slower, as there is no room for an instance pool: {error:#}");
        Engine::new(&config)
    })
}
