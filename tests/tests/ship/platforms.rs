//! One index for both Linux processors, as a container engine reads it.

use acpack_tests::{Run, World};

use crate::{
    fixtures::{add_provider, pack, stored, with_catalog},
    registry::Registry,
};

#[test]
#[ignore = "needs docker-registry and skopeo; run by .ci/run"]
fn each_linux_processor_gets_its_own_pack_from_an_index() {
    let builder = World::new();
    let registry = Registry::open();
    let reference = registry.reference("packs/tiny:1");
    add_provider(&builder, "tiny");
    let run = |arguments: &[&str]| with_catalog(&builder, arguments).run();
    let targets = "--target=linux-arm64,linux-x64";
    let pins = run(&["lock", "tiny", targets, "--json"]).json();
    run(&["build", "--candidate-providers=tiny", targets]).ok();
    run(&["push", "tiny", &reference, "--target=all"]).ok();

    for (target, architecture) in [("linux-arm64", "arm64"), ("linux-x64", "amd64")] {
        let address = pins["targets"][target]["address"].as_str().unwrap();
        let image = builder
            .command("skopeo")
            .args(["--insecure-policy", "--override-arch", architecture])
            .args(["inspect", "--tls-verify=false"])
            .arg(format!("docker://{reference}"))
            .run()
            .json();
        assert_eq!(image["Os"], "linux");
        assert_eq!(image["Architecture"], architecture);
        assert_eq!(image["Labels"]["acpack.address"], address);

        let runner = World::new();
        pack(&runner, &["pull", &reference, "--target", target])
            .run()
            .ok();
        assert_eq!(stored(&runner), [address]);
    }
}
