//! A run gives the same result on any CPU.

use crate::harness::*;
use serde_json::json;
use std::hint::black_box;
use witfold::Answer::Resume;
use witfold::Host;

#[tokio::test]
async fn a_tool_that_can_wait_makes_the_same_nans_on_every_cpu() {
    let project = Project::new("", &["floats"]);
    let canonical = json!(["7ff8000000000000", "7ff8000000000000", "7fc00000"]);
    let wait = project.host().await.try_call("floats_nans", json!({})).await.waiting();
    assert_eq!(json!(wait)["payload"], canonical);
    assert_eq!(project.host().await.reply(&wait, Resume(json!(1))).await.done(), canonical);
}

#[tokio::test]
async fn a_tool_that_cannot_wait_keeps_the_cpus_own_arithmetic_beside_one_that_can() {
    let project = Project::new("", &["floats"]);
    // Loading the plugin has compiled it for both.
    project.cli(&["list"]);
    let host = Host::builder(project.dir()).compiler("/nonexistent").open().await.unwrap();
    host.try_call("floats_nans", json!({})).await.waiting();
    let native = black_box(f64::from_bits(0xfff8_0000_0000_1234)) + black_box(1.0);
    assert_eq!(host.try_call("floats_at_once", json!({})).await.done()[1], format!("{:x}", native.to_bits()));
}

#[tokio::test]
async fn relaxed_simd_gives_what_strict_simd_does() {
    let wit = "package lab:simd; world simd { export truncate: func(bits: u32) -> u32; }";
    let function = r#"(func (export "truncate") (param i32) (result i32)
        (i32x4.extract_lane 0 (i32x4.relaxed_trunc_f32x4_s (i32x4.splat (local.get 0)))))"#;
    let project = Project::empty();
    project.write("plugins/simd.wasm", wat::component(wit, function));
    // x86's own instruction gives 0x8000_0000 for a NaN.
    assert_eq!(project.host().await.try_call("simd_truncate", json!({"bits": f32::NAN.to_bits()})).await.done(), 0);
}
