//! Each bad upload has its own reason, and the running policy goes on.

use super::*;

async fn refuses(lab: &Lab, uploads: Vec<(Value, &[&str])>) {
    let good = swap(lab, giving(26), "Running").await;
    for (upload, reason) in uploads {
        let refused = swap(lab, upload, "Refused").await;
        assert_error(&refused, reason);
        assert_eq!(
            (&refused["running"], next_length(lab).await),
            (&good["running"], 26),
            "{refused}"
        );
    }
}

#[test]
fn what_is_no_policy_for_this_host_says_what_it_is_and_what_to_do() {
    scenario(async |lab| {
        let _controller = enforcing(lab, FLAGS).await;
        let handmade = |it: Handmade| module(&it.build());
        let mut relabelled = giving(24);
        relabelled["metadata"]["labels"]["nodeward.io/hook"] = "drain-order".into();
        let half = |bytes: &[u8]| bytes[..bytes.len() / 2].to_vec();
        let precompiled =
            wasmtime::Engine::default().precompile_component(&Handmade::giving(24).build());
        let uploads: Vec<(_, &[_])> = vec![
            (module(b"#!/bin/sh"), &["not WebAssembly", "nodeward plugin build"]),
            (module(b""), &["it is empty", "nodeward plugin build"]),
            (
                policy(json!({"plugin.wasm": ""}), None),
                &["plugin.wasm is empty", "nodeward plugin pack"],
            ),
            (module(&half(UNRULY_POLICY)), &["cut short", "copy the whole file"]),
            (gzipped(&half(&gzip(UNRULY_POLICY))), &["gzip is damaged or cut short"]),
            (
                module(b"\0asm\x01\0\0\0"),
                &["a core module, not a component", "wasm-tools component new"],
            ),
            (module(&precompiled.unwrap()), &["precompiled machine code"]),
            (module(TAGGER_POLICY), &["a labels policy, not a cidr policy"]),
            (relabelled, &["its label nodeward.io/hook is \"drain-order\"", "delete it first"]),
            (
                handmade(Handmade::giving(24).for_contract("0.2.0")),
                &["nodeward:policy@0.2.0, and this host has 0.1.1"],
            ),
            (
                handmade(Handmade::giving(24).for_grown_contract("0.1.7")),
                &["nodeward:policy@0.1.7, and this host has 0.1.1", "`later`"],
            ),
            (
                handmade(Handmade::giving(24).importing_http()),
                &["it imports wasi:http/outgoing-handler@0.2.0, which a policy may not use"],
            ),
            (
                policy(json!({"source": "builtin:nope"}), None),
                &["no built-in policy named \"nope\""],
            ),
            (ranges_with("a: [\n"), &["settings.yaml", "line"]),
            (
                ranges_with("groupBy: {label: a, ipv4PrefixLength: /20}"),
                &["groupBy.ipv4PrefixLength"],
            ),
            (unruly("onLoad: loop"), &["out of fuel"]),
        ];
        refuses(lab, uploads).await;
    });
}

#[test]
fn a_bomb_and_a_module_that_takes_minutes_to_compile_cost_the_controller_little() {
    scenario(async |lab| {
        let controller = enforcing(lab, &format!("{FLAGS} --policy-compile-time=2s")).await;
        // Gzip files may be joined. This is 900 MiB.
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::best());
        encoder.write_all(&[0; 1 << 20]).unwrap();
        let bomb = encoder.finish().unwrap().repeat(900);
        let slow = gzip(&Handmade::giving(24).slow_to_compile(MINUTES_TO_COMPILE).build());
        let uploads: Vec<(_, &[_])> = vec![
            (gzipped(&bomb), &["it unpacks to more than the limit of 64 MiB"]),
            (gzipped(&slow), &["more than 2s of CPU time to compile (--policy-compile-time)"]),
        ];
        refuses(lab, uploads).await;
        assert!(controller.peak_memory().unwrap() < 400 << 20);
        controller.stop().await;

        let _controller = enforcing(lab, &format!("{FLAGS} --policy-compile-memory=100Mi")).await;
        let reason: &[_] = &["104857600 bytes of memory to compile (--policy-compile-memory)"];
        refuses(lab, vec![(gzipped(&slow), reason)]).await;
    });
}
