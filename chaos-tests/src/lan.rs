//! A switch with no way out, and the faults of each host's link to it.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    process::{Command, Stdio},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU8, Ordering},
    },
    time::Duration,
};

use tempfile::TempDir;

use crate::{
    Host, await_links,
    namespace::{Namespace, Process},
    until_true,
};

/// The switch's own address. It forwards nothing.
const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 254);

#[derive(Clone)]
pub struct Lan {
    switch: Arc<Namespace>,
    /// The last number given to a port or an address.
    issued: Arc<AtomicU8>,
}

impl Default for Lan {
    fn default() -> Self {
        let switch = Namespace::new("switch");
        switch.sh(&format!(
            "ip link add lan up type bridge mcast_snooping 0
             ip address add {GATEWAY}/24 dev lan
             echo 0 > /proc/sys/net/ipv4/ip_forward"
        ));
        Self { switch, issued: Arc::default() }
    }
}

impl Lan {
    /// Hosts on a new LAN whose nodes are linked, and belong to one person.
    pub fn mesh<const N: usize>(names: [&str; N]) -> [Host; N] {
        let lan = Self::default();
        let hosts = names.map(|name| lan.host(name));
        hosts[1..].iter().for_each(|host| host.join(&hosts[0]));
        await_links(&hosts.each_ref());
        hosts
    }

    /// A host on which no node has run. Its node will take the host's name.
    pub fn host(&self, name: &str) -> Host {
        let machine = Namespace::new(name);
        Host::new(name, Some((machine.clone(), self.plug(machine))))
    }

    /// A host behind a home router of its own, which lets in only replies. The host's
    /// [`Link`] is the router's.
    pub fn host_behind_nat(&self, name: &str) -> Host {
        let (machine, router) = (Namespace::new(name), Namespace::new("router"));
        let home = format!("192.168.{}", self.issue());
        router.cable("home", &machine, "eth0");
        router.sh(&format!(
            "ip address add {home}.1/24 dev home
             ip link set home up
             echo 1 > /proc/sys/net/ipv4/ip_forward
             nft 'table ip nat {{
                 chain out {{ type nat hook postrouting priority srcnat; oifname eth0 masquerade; }}
                 chain forwarded {{ type nat hook prerouting priority dstnat; }}
                 chain firewall {{ type filter hook forward priority filter; ct status dnat accept; iifname eth0 ct state new drop; }}
                 chain own {{ type filter hook input priority filter; iifname eth0 ct state new drop; }}
             }}'"
        ));
        machine.sh(&format!(
            "ip address add {home}.2/24 dev eth0
             ip link set eth0 up
             ip route add default via {home}.1"
        ));
        let link = Link { behind: Some(format!("{home}.2")), ..self.plug(router) };
        Host::new(name, Some((machine, link)))
    }

    fn plug(&self, end: Arc<Namespace>) -> Link {
        let port = self.issue();
        self.switch.cable(&format!("port{port}"), &end, "eth0");
        end.sh(&format!(
            "ip link set eth0 address {} up
             nft 'table inet faults {{
                 chain loss {{ type filter hook prerouting priority raw; }}
                 chain deaf {{ type filter hook prerouting priority raw; }}
                 chain udp_ban {{ type filter hook prerouting priority raw; }}
                 chain wall {{ type filter hook prerouting priority raw; }}
                 chain ration {{ type filter hook prerouting priority raw; }}
             }}'",
            hardware_address(port)
        ));
        let wiring = Wiring { address: Ipv4Addr::UNSPECIFIED, cut: false, delay: None };
        let link = Link { lan: self.clone(), end, port, behind: None, wiring: Mutex::new(wiring) };
        link.heal();
        link.change_address();
        link
    }

    fn issue(&self) -> u8 {
        let number = self.issued.fetch_add(1, Ordering::Relaxed) + 1;
        assert!(number < GATEWAY.octets()[3], "this LAN is out of addresses");
        number
    }
}

fn hardware_address(port: u8) -> String {
    format!("02:00:00:00:00:{port:02x}")
}

/// One host's link to the switch. Every fault is silent: the host sees no error and keeps
/// its carrier.
pub struct Link {
    lan: Lan,
    end: Arc<Namespace>,
    port: u8,
    /// The host's own address, if `end` is its router.
    behind: Option<String>,
    wiring: Mutex<Wiring>,
}

struct Wiring {
    address: Ipv4Addr,
    cut: bool,
    delay: Option<DelayLine>,
}

impl Link {
    pub fn address(&self) -> Ipv4Addr {
        self.wiring().address
    }

    pub fn cut(&self) {
        self.rewire(|wiring| wiring.cut = true);
    }

    pub fn heal(&self) {
        self.rewire(|wiring| wiring.cut = false);
    }

    /// Drops what these hosts send here, and nothing else. Two such calls make a partition.
    pub fn be_deaf_to(&self, others: &[&Host]) {
        let addresses = others.iter().map(|other| hardware_address(other.link().port));
        self.drop_arrivals("deaf", addresses.map(|address| format!("ether saddr {address}")));
    }

    /// Drops this share of the packets that arrive.
    pub fn lose(&self, percent: u8) {
        let rule = (percent > 0).then(|| format!("numgen random mod 100 lt {percent}"));
        self.drop_arrivals("loss", rule);
    }

    /// As [`Self::lose`], for the packets of one host only.
    pub fn lose_from(&self, other: &Host, percent: u8) {
        let from = hardware_address(other.link().port);
        self.drop_arrivals(
            "loss",
            [format!("ether saddr {from} numgen random mod 100 lt {percent}")],
        );
    }

    /// Drops all that arrives once this many more bytes have, until it is called with `None`.
    pub fn ration(&self, bytes: Option<u64>) {
        self.drop_arrivals("ration", bytes.map(|bytes| format!("quota over {bytes} bytes")));
    }

    /// Since the link was made, with headers, and with what was then dropped.
    pub fn bytes_received(&self) -> u64 {
        let count =
            self.end.enter(|| fs::read_to_string("/sys/class/net/eth0/statistics/rx_bytes"));
        count.expect("a counter").trim().parse().expect("a number")
    }

    /// Spares this host ARP for these others. All namespaces share the kernel's table of the
    /// addresses that were learned, and it has room for about a thousand.
    pub fn know(&self, others: &[Host]) {
        let entries = others.iter().map(Host::link).map(|other| {
            let (address, hardware) = (other.address(), hardware_address(other.port));
            format!("neighbour replace {address} lladdr {hardware} dev eth0 nud permanent\n")
        });
        self.end.sh(&format!("ip -batch - <<end\n{}end", String::from_iter(entries)));
    }

    /// Drops every IP packet that arrives, but those to port 22 from this host.
    pub fn admit_only_ssh_from(&self, client: &Host) {
        let others = format!("ip saddr != {}", client.link().address());
        let rules = ["meta nfproto ipv6", "meta l4proto != tcp", "tcp dport != 22", &others];
        self.drop_arrivals("udp_ban", rules.map(String::from));
    }

    pub fn block_udp(&self) {
        self.drop_arrivals("udp_ban", ["meta l4proto udp".into()]);
    }

    /// Drops UDP to any other port, replies included.
    pub fn block_udp_except(&self, port: u16) {
        self.drop_arrivals("udp_ban", [format!("udp dport != {port}")]);
    }

    /// Drops all that does not come from this TCP server.
    pub fn allow_only(&self, server: SocketAddr) {
        let (ip, port) = (server.ip(), server.port());
        let others = ["meta l4proto != tcp", "meta nfproto ipv6"].map(String::from);
        let servers = [format!("ip saddr != {ip}"), format!("tcp sport != {port}")];
        self.drop_arrivals("wall", others.into_iter().chain(servers));
    }

    /// Has the host's router give each of its UDP ports another number outside.
    pub fn renumber_ports(&self) {
        self.end.sh(
            "nft insert rule ip nat out oifname eth0 meta l4proto udp masquerade to :2000-7999",
        );
    }

    /// Has the host's router pass one UDP port on to it.
    pub fn forward_port(&self, outer: u16, inner: u16) {
        let host = self.behind.as_ref().expect("a host behind a NAT");
        self.end
            .sh(&format!("nft add rule ip nat forwarded udp dport {outer} dnat to {host}:{inner}"));
    }

    /// Delays packets by this much each way.
    pub fn delay(&self, by: Duration) {
        self.rewire(|wiring| {
            wiring.delay = None;
            wiring.delay = (!by.is_zero()).then(|| DelayLine::new(&self.lan.switch, self.port, by));
        });
    }

    /// Takes an address that no host has had, as from a new DHCP lease.
    pub fn change_address(&self) {
        let address = Ipv4Addr::new(10, 0, 0, self.lan.issue());
        self.end.sh(&format!(
            "ip -4 address flush dev eth0
             ip address add {address}/24 dev eth0
             ip route replace default via {GATEWAY}"
        ));
        self.wiring().address = address;
    }

    fn drop_arrivals(&self, chain: &str, rules: impl IntoIterator<Item = String>) {
        let mut script = format!("flush chain inet faults {chain}");
        for rule in rules {
            script += &format!("; add rule inet faults {chain} iifname eth0 {rule} drop");
        }
        self.end.sh(&format!("nft '{script}'"));
    }

    fn rewire(&self, change: impl FnOnce(&mut Wiring)) {
        let (port, mut wiring) = (self.port, self.wiring());
        change(&mut wiring);
        let master = match (wiring.cut, &wiring.delay) {
            (true, _) => "nomaster".into(),
            (false, None) => "master lan".into(),
            (false, Some(_)) => format!("master slow{port}"),
        };
        self.lan.switch.sh(&format!("ip link set port{port} {master} up"));
    }

    fn wiring(&self) -> MutexGuard<'_, Wiring> {
        self.wiring.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

/// A bridge `slowN` that reaches the LAN through two taps and vde's `wirefilter`, for
/// kernels without netem.
struct DelayLine {
    switch: Arc<Namespace>,
    port: u8,
    programs: Vec<Process>,
    _sockets: TempDir,
}

impl DelayLine {
    fn new(switch: &Arc<Namespace>, port: u8, delay: Duration) -> Self {
        switch.sh(&format!(
            "ip link add slow{port} up type bridge mcast_snooping 0
             ip tuntap add near{port} mode tap
             ip tuntap add far{port} mode tap
             ip link set near{port} master slow{port} up
             ip link set far{port} master lan up"
        ));
        let sockets = tempfile::tempdir().expect("a temporary folder");
        let hub = sockets.path().join("hub");
        // Both programs end when their input does.
        let start = |program, arguments: &[&str]| {
            let mut command = Command::new(program);
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null());
            switch.spawn(command.stderr(Stdio::null()))
        };
        let (near, path) = (format!("near{port}"), hub.to_string_lossy());
        let mut programs = vec![start("vde_switch", &["--hub", "--tap", &near, "--sock", &path])];
        until_true("vde_switch to listen", || hub.join("ctl").exists());
        let (ends, delay) = (format!("{path}:tap://far{port}"), delay.as_millis().to_string());
        programs.push(start("wirefilter", &["-v", &ends, "-d", &delay]));
        Self { switch: switch.clone(), port, programs, _sockets: sockets }
    }
}

impl Drop for DelayLine {
    fn drop(&mut self) {
        self.programs.clear();
        let port = self.port;
        self.switch
            .sh(&format!("for end in slow near far; do ip link delete ${{end}}{port}; done"));
    }
}
