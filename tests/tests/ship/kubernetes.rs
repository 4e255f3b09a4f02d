//! The Kubernetes example.

use std::fs;

use acpack_tests::{Run, World, binaries::repository};
use serde_json::json;

use crate::fixtures::prepared;

#[test]
#[ignore = "needs the Kubernetes schemas; run by .ci/run"]
fn the_kubernetes_example_fits_the_schema_and_the_restricted_standard() {
    let world = World::new();
    let example = fs::read_to_string(repository().join("images/kubernetes.yaml")).unwrap();
    let python = |arguments: &[&str], text: &str| {
        world
            .command(prepared("python/bin/python"))
            .args(arguments)
            .arg(world.write("pod.yaml", text))
            .run()
    };
    let validator = prepared("python/bin/kubernetes-validate");
    let validate = [
        validator.to_str().unwrap(),
        "--strict",
        "--kubernetes-version=1.35",
    ];
    assert!(
        python(&validate, &example)
            .ok()
            .contains("passed for resource pod")
    );
    assert_ne!(
        python(&validate, &example.replace("runAsNonRoot", "runAsNoRoot")).code,
        Some(0)
    );

    let to_json = "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1]))))";
    let pod = python(&["-c", to_json], &example).json();
    let spec = &pod["spec"];
    assert_eq!(spec["securityContext"]["runAsNonRoot"], true);
    assert_ne!(spec["securityContext"]["runAsUser"], 0);
    assert_eq!(
        spec["securityContext"]["seccompProfile"]["type"],
        "RuntimeDefault"
    );
    for key in ["hostNetwork", "hostPID", "hostIPC", "initContainers"] {
        assert!(spec[key].is_null(), "{key}");
    }
    let restricted = json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": { "drop": ["ALL"] },
    });
    for container in spec["containers"].as_array().unwrap() {
        assert_eq!(container["securityContext"], restricted);
    }
    let is_allowed =
        |volume: &serde_json::Value| volume["emptyDir"].is_object() || volume["image"].is_object();
    assert!(spec["volumes"].as_array().unwrap().iter().all(is_allowed));
}
