//! Reading `Authentication-Results` (RFC 8601). Anyone can write that header, so only the topmost
//! counts, and only if the user has named the server that puts it there.

/// Whether `authserv` reports that the domain of `sender` stands behind the mail.
pub fn vouches_for(report: &str, authserv: &str, sender: &str) -> bool {
    let domain = sender.rsplit('@').next();
    let report = bare(report).to_lowercase();
    let mut clauses = report.split(';').map(|it| it.split_whitespace().collect::<Vec<_>>());
    let reporter = clauses.next().unwrap_or_default();
    let results: Vec<_> = clauses.collect();
    let passes = |words: &Vec<&str>| {
        let properties: &[&str] = match words.first() {
            Some(&"dmarc=pass") => &["header.from"],
            Some(&"dkim=pass") => &["header.d", "header.i"],
            _ => &[],
        };
        let mut pairs = words.iter().filter_map(|word| word.split_once('='));
        pairs.any(|(name, value)| properties.contains(&name) && value.rsplit('@').next() == domain)
    };
    reporter.first().is_some_and(|name| name.eq_ignore_ascii_case(authserv))
        && results.iter().any(passes)
        && !results.iter().any(|words| words.first() == Some(&"dmarc=fail"))
}

/// Without comments and quoted strings, where a server repeats what the sender told it.
fn bare(report: &str) -> String {
    let (mut kept, mut depth, mut is_quoted) = (String::new(), 0_usize, false);
    let mut chars = report.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '"' if depth == 0 => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ if depth == 0 => kept.push(c),
            _ => {}
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::frontend::gateway::channel::fuzz::seeded;

    #[test]
    fn only_a_pass_for_the_senders_domain_by_the_named_server_counts() {
        let cases = [
            ("mx.test;\r\n dmarc=pass (p=NONE; sp=NONE) header.from=ann.test", true),
            ("MX.test 1; spf=none; dkim=pass header.i=@Ann.test header.s=a", true),
            ("mx.test; dkim=pass header.d=ann.test; dmarc=none header.from=ann.test", true),
            ("other.test; dmarc=pass header.from=ann.test", false),
            ("mx.test; spf=pass smtp.mailfrom=ann.test", false),
            ("mx.test; dkim=pass header.d=joann.test", false),
            ("mx.test; dkim=fail header.d=ann.test", false),
            ("mx.test; dkim=pass header.d=ann.test; dmarc=fail header.from=ann.test", false),
            ("mx.test; spf=fail (a (b) \\); dmarc=pass header.from=ann.test )", false),
            (
                "mx.test; spf=fail smtp.mailfrom=\"; dmarc=pass header.from=ann.test \"@b.test",
                false,
            ),
            ("", false),
        ];
        for (report, expected) in cases {
            assert_eq!(vouches_for(report, "mx.test", "ann@ann.test"), expected, "{report}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_the_server_repeats_from_the_sender_changes_nothing(
            said in "(; dmarc=(pass|fail) header.from=ann.test |[()\"\\\\; é]){0,8}",
            passes: bool,
        ) {
            let escaped = |marks: &str| -> String {
                said.chars().flat_map(|c| marks.contains(c).then_some('\\').into_iter().chain([c])).collect()
            };
            let (comment, quoted) = (escaped("()\\"), escaped("\"\\"));
            let report = format!(
                "mx.test; spf=fail ({comment}) smtp.mailfrom=\"{quoted}\"@b.test; dmarc={} header.from=ann.test",
                if passes { "pass" } else { "none" }
            );
            prop_assert_eq!(vouches_for(&report, "mx.test", "ann@ann.test"), passes);
        }
    }
}
