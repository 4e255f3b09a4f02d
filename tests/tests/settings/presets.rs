//! The presets that need no server.

use acpack_tests::{MODES, Run};

use crate::user::User;

#[test]
fn editor_protects_what_editors_and_shells_run_but_not_a_packages_copy() {
    for mode in MODES {
        let user = User::new();
        user.world.write("workspace/.vscode/tasks.json", "mine");
        let script = "
            mkdir -p node_modules/a/.vscode src
            for file in .vscode/tasks.json .nvim.lua src/.envrc src/main.c node_modules/a/.vscode/tasks.json; do
                if (echo theirs > $file); then echo $file; fi
            done
            if ln -s src .idea; then echo .idea; fi";
        let options = format!("--preset editor --isolation {mode}");
        let written = user.shell(&options, script).run().ok();
        assert_eq!(written, "src/main.c\nnode_modules/a/.vscode/tasks.json\n");
        assert_eq!(user.world.read("workspace/.vscode/tasks.json"), "mine");
    }
}
