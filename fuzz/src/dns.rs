use std::net::Ipv4Addr;

use acpack_launcher::egress::direct::dns::{MAX_QUERY_BYTES, Query};

/// A response is small, repeats the query's id and question, and is never taken for a query itself.
pub fn dns(input: &[u8]) -> Option<()> {
    let query = Query::parse(input)?;
    let refusal = query.answer(None);
    assert_eq!(refusal[..2], input[..2]);
    assert!(input[12..].starts_with(&refusal[12..]));

    let address = Ipv4Addr::new(198, 18, 0, 1);
    let answer = query.answer(Some(address));
    assert!(answer.len() <= MAX_QUERY_BYTES);
    assert!(Query::parse(&answer).is_none());
    let has_record = answer[7] == 1;
    assert_eq!(has_record, answer.len() > refusal.len());
    assert!(!has_record || answer.ends_with(&address.octets()));
    Some(())
}
