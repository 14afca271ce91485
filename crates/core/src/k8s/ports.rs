//! A set of ports, as the rules of NetworkPolicies give them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use serde_json::{Value, json};

use crate::model::PortRange;
use crate::object::elements;
use crate::words;

const PROTOCOLS: [&str; 3] = PortRange::PROTOCOLS;
/// Each protocol has so many numbers: its ports first, and then those that stand for ports' names.
const SPAN: u64 = 1 << 32;
const FIRST_NAME: u64 = 1 << 16;

/// Its ranges are in order, and none touches another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ports(Vec<Range<u64>>);

/// An order with no meaning, for the keys of maps.
impl Ord for Ports {
    fn cmp(&self, other: &Self) -> Ordering {
        let ends = |range: &Range<u64>| (range.start, range.end);
        self.0.iter().map(ends).cmp(other.0.iter().map(ends))
    }
}

impl PartialOrd for Ports {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ports {
    pub fn all() -> Self {
        Self(std::iter::once(0..3 * SPAN).collect())
    }

    /// Reads the `ports` of a rule. A port that has a name counts as none of the numbered ones.
    pub fn from_rule(ports: &Value) -> Self {
        if elements(ports).is_empty() {
            return Self::all();
        }
        let range = |entry: &Value| {
            let protocol = PROTOCOLS.iter().position(|it| entry["protocol"] == *it).unwrap_or(0);
            let base = protocol as u64 * SPAN;
            let (first, last) = match &entry["port"] {
                Value::Null => (0, SPAN - 1),
                Value::String(name) => {
                    let mut hasher = DefaultHasher::new();
                    name.hash(&mut hasher);
                    let number = FIRST_NAME + hasher.finish() % (SPAN - FIRST_NAME);
                    (number, number)
                }
                port => {
                    let [first, last] = [port, &entry["endPort"]].map(Value::as_u64);
                    let first = first.unwrap_or(0).min(FIRST_NAME - 1);
                    (first, last.unwrap_or(first).clamp(first, FIRST_NAME - 1))
                }
            };
            base + first..base + last + 1
        };
        Self::from_ranges(elements(ports).iter().map(range).collect())
    }

    /// The ports of an `inbound` or `outbound` block, which has all if it lists none.
    pub fn from_listed<'a>(ranges: impl IntoIterator<Item = &'a PortRange>) -> Self {
        let entry = |(protocol, first, last)| json!({ "protocol": protocol, "port": first, "endPort": last });
        Self::from_rule(&ranges.into_iter().map(PortRange::parts).map(entry).collect())
    }

    /// One port, which is a number or a name.
    pub fn one(port: impl Into<Value>, protocol: &str) -> Self {
        Self::from_rule(&json!([{ "port": port.into(), "protocol": protocol }]))
    }

    /// The protocol, the first port and the last of each range of numbered ports.
    pub fn numbered(&self) -> impl Iterator<Item = (&'static str, u64, u64)> {
        (0..).zip(PROTOCOLS).flat_map(|(index, protocol)| {
            let base = index * SPAN;
            let own = self.within(&Self(std::iter::once(base + 1..base + FIRST_NAME).collect()));
            own.0.into_iter().map(move |it| (protocol, it.start - base, it.end - 1 - base))
        })
    }

    /// Its numbered ports as a block's `ports` lists them. With all ports, there is no entry.
    pub fn to_listed(&self) -> Vec<String> {
        let describe = |(protocol, first, last)| {
            let range = if first == last { format!("{first}") } else { format!("{first}-{last}") };
            if protocol == "TCP" { range } else { format!("{range}/{protocol}") }
        };
        if self.is_all() { Vec::new() } else { self.numbered().map(describe).collect() }
    }

    /// Whether [`Self::to_listed`] says all that it has.
    pub fn can_be_listed(&self) -> bool {
        self.is_all()
            || self.0.iter().all(|it| it.start % SPAN > 0 && (it.end - 1) % SPAN < FIRST_NAME)
    }

    pub fn is_all(&self) -> bool {
        *self == Self::all()
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.without(self).is_empty()
    }

    fn from_ranges(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let touches = next.start <= range.end;
            if touches {
                range.end = range.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }

    /// The ports of DNS, which is at 5353 on OpenShift.
    pub fn dns() -> Self {
        let both =
            |port| ["TCP", "UDP"].map(|protocol| json!({ "port": port, "protocol": protocol }));
        Self::from_rule(&[both(53), both(5353)].concat().into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        if self != other && !other.is_empty() {
            *self = Self::from_ranges([&self.0[..], &other.0].concat());
        }
    }

    /// The ports that `other` has too.
    pub fn within(&self, other: &Self) -> Self {
        let pairs = self.0.iter().flat_map(|own| other.0.iter().map(move |it| (own, it)));
        let common = pairs.map(|(own, it)| own.start.max(it.start)..own.end.min(it.end));
        Self(common.filter(|range| !range.is_empty()).collect())
    }

    pub fn without(&self, other: &Self) -> Self {
        let starts = [0].into_iter().chain(other.0.iter().map(|range| range.end));
        let ends = other.0.iter().map(|range| range.start).chain([3 * SPAN]);
        self.within(&Self(starts.zip(ends).map(|(start, end)| start..end).collect()))
    }

    /// Whether it has nearly every port of some protocol, which nobody wants listed.
    pub fn is_wide(&self) -> bool {
        self.0.iter().any(|range| range.end - range.start > FIRST_NAME)
    }
}

/// Such as `80, 9000-9100, 53/UDP`.
impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |range: &Range<u64>| {
            let (first, last) = (range.start % SPAN, (range.end - 1) % SPAN);
            let protocol = ["", "/UDP", "/SCTP"][usize::try_from(range.start / SPAN).unwrap_or(0)];
            match first {
                FIRST_NAME.. => "a named port".to_owned(),
                _ if first == last => format!("{first}{protocol}"),
                _ => format!("{first}-{}{protocol}", last.min(FIRST_NAME - 1)),
            }
        };
        f.write_str(&words::join(self.0.iter().map(describe), ", "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ranges_are_joined_cut_and_kept_apart_by_protocol() {
        let own = Ports::from_rule(&json!([
            { "port": 80, "endPort": 90 },
            { "port": 91 },
            { "port": 53, "protocol": "UDP" },
        ]));
        let other = Ports::from_rule(&json!([{ "port": 85 }, { "port": 53 }, { "port": "http" }]));
        assert_eq!(own.to_string(), "80-91, 53/UDP");
        assert_eq!(own.within(&other).to_string(), "85");
        assert_eq!(own.without(&other).to_string(), "80-84, 86-91, 53/UDP");
        assert_eq!(other.without(&own).to_string(), "53, a named port");
        assert!(own.without(&Ports::all()).is_empty() && Ports::all().without(&own).is_wide());
    }
}
