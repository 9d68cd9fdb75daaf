//! Hosts that reach a member's relay through an HTTP proxy.

use std::fs;

use tabmesh_chaos_tests::{Host, Lan, Proxy, await_links, until_true};

use crate::relays::{assert_mail_flows, await_path, walled_in};

const PASSWORD: &str = "open-sesame";
/// The user name and password, as a header carries them.
const BASIC: &str = "bWU6b3Blbi1zZXNhbWU";

struct Office {
    lan: Lan,
    vm: Host,
    proxy: Proxy,
    _gateway: Host,
}

impl Office {
    fn new() -> Self {
        let lan = Lan::default();
        let (vm, gateway) = (lan.host("vm"), lan.host("gateway"));
        vm.ok(&["up", "--serve-relay"]);
        Self { proxy: Proxy::start(&gateway, "me", PASSWORD), lan, vm, _gateway: gateway }
    }

    /// A host whose only way out is the proxy.
    fn host(&self, name: &str) -> Host {
        let host = self.lan.host_behind_nat(name);
        host.link().allow_only(self.proxy.address);
        host
    }

    fn url(&self, password: &str) -> String {
        format!("http://me:{password}@{}", self.proxy.address)
    }
}

fn restart(host: &Host, variables: &[(&str, &str)]) {
    host.output(host.verb(&["restart"]).envs(variables.iter().copied())).ok();
}

#[test]
#[ignore = "needs root"]
fn a_host_whose_only_way_out_is_a_proxy_joins_mails_and_logs_no_password() {
    let office = Office::new();
    let (desk, laptop) = (office.host("desk"), walled_in(&office.lan, "laptop"));
    laptop.join(&office.vm);
    restart(&desk, &[("HTTPS_PROXY", &office.url(PASSWORD)), ("TABMESH_LOG", "debug")]);
    desk.join(&laptop);
    assert_mail_flows(&desk, &laptop, "from the office");
    assert_mail_flows(&laptop, &desk, "to the office");

    let tunnel = format!("CONNECT {}:8226 HTTP/1.1", office.vm.link().address());
    let requests = office.proxy.requests();
    assert!(!requests.is_empty() && requests.iter().all(|it| *it == tunnel), "{requests:?}");
    let logs = fs::read_dir(desk.home().logs()).unwrap();
    let logs =
        String::from_iter(logs.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()));
    assert!(logs.contains("dial url via proxy"), "iroh's own lines are among them");
    assert!(!logs.contains(PASSWORD) && !logs.contains(BASIC));

    office.vm.kill_node();
    until_true("the proxy's refusal", || {
        desk.status().warnings.iter().any(|it| it.contains("did not connect this node"))
    });
    office.vm.ok(&["up"]);
    await_links(&[&desk, &laptop, &office.vm]);
    assert_eq!(desk.status().warnings, [""; 0]);
}

#[test]
#[ignore = "needs root"]
fn a_wrong_password_is_named_and_a_node_started_with_no_proxy_takes_its_users() {
    let office = Office::new();
    let desk = office.host("desk");
    restart(&desk, &[("https_proxy", &office.url("mistyped"))]);
    let ticket = office.vm.ok(&["invite"]);
    let error = desk.refusal(&["join", &ticket]);
    assert!(error.message.contains("another user name or password"), "{error:?}");
    assert!(!format!("{error:?}").contains("mistyped"), "{error:?}");

    // As a service manager starts it.
    let profile = format!("export https_proxy={}\n", office.url(PASSWORD));
    fs::write(desk.path("user/.profile"), profile).unwrap();
    restart(&desk, &[]);
    desk.ok(&["join", &ticket]);
    await_path(&office.vm, &desk, "relay");
}

#[test]
#[ignore = "needs root"]
fn a_relay_is_reached_directly_if_it_is_exempt_or_on_loopback_or_the_proxy_refuses() {
    let office = Office::new();
    let (url, vm) = (office.url(PASSWORD), &office.vm);
    let (exempt, refused) = (walled_in(&office.lan, "exempt"), walled_in(&office.lan, "refused"));
    restart(vm, &[("HTTPS_PROXY", &url)]);
    restart(&exempt, &[("HTTPS_PROXY", &url), ("NO_PROXY", "example.org, 10.0.0.0/24")]);
    exempt.join(vm);
    await_path(&exempt, vm, "relay");
    assert_eq!(office.proxy.requests(), [""; 0]);

    restart(&refused, &[("HTTPS_PROXY", &office.url("mistyped"))]);
    refused.join(vm);
    await_path(&refused, vm, "relay");
    until_true("a request to the proxy", || !office.proxy.requests().is_empty());
}
