use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::protocol::ScheduleCommand;

/// The clocks of Berlin, with no need for a database. In 2031 they change on 30 March and 26 October.
fn berlin(time: &str) -> ZonedDateTime {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    zone.to_zoned_datetime(time.parse().unwrap()).unwrap()
}

fn rule(now: &ZonedDateTime, line: &str) -> Result<(Rule, Timestamp), String> {
    let ScheduleCommand::AddJob(request) = line.parse()? else { return Err("no job".into()) };
    Rule::of(&request, now).map_err(|error| error.to_string())
}

/// The first three runs of what is typed after `/cron`.
fn runs(now: &str, line: &str) -> String {
    let now = berlin(now);
    let (rule, first) = rule(&now, line).unwrap();
    let local = |time: Timestamp| time.to_zoned_datetime(now.time_zone().clone());
    let runs = std::iter::successors(Some(local(first)), |last| rule.next(last).map(local));
    runs.take(3).map(|it| it.strftime("%m-%d %H:%M%z").to_string()).collect::<Vec<_>>().join(", ")
}

#[test]
fn changes_of_the_clocks_lose_no_run_and_double_none() {
    let (spring, autumn) = ("2031-03-29 00:00", "2031-10-25 00:00");
    for (now, line, expected) in [
        (spring, "'30 2 * * *' x", "03-29 02:30+0100, 03-30 03:00+0200, 03-31 02:30+0200"),
        (autumn, "'30 2 * * *' x", "10-25 02:30+0200, 10-26 02:30+0200, 10-27 02:30+0100"),
        (spring, "'30 2,14 30 * *' x", "03-30 03:00+0200, 03-30 14:30+0200, 04-30 02:30+0200"),
        (autumn, "'30 2,14 26 * *' x", "10-26 02:30+0200, 10-26 14:30+0100, 11-26 02:30+0100"),
        (
            "2031-10-26 01:45",
            "'30 * * * *' x",
            "10-26 02:30+0200, 10-26 02:30+0100, 10-26 03:30+0100",
        ),
        (spring, "every day at 9:00 x", "03-29 09:00+0100, 03-30 09:00+0200, 03-31 09:00+0200"),
        (spring, "every 1d at 2:30 x", "03-29 02:30+0100, 03-30 03:30+0200, 03-31 02:30+0200"),
        (spring, "every 24h at 9:00 x", "03-29 09:00+0100, 03-30 10:00+0200, 03-31 10:00+0200"),
        (spring, "at tomorrow 2:30 x", "03-30 03:30+0200"),
        (autumn, "at tomorrow 2:30 x", "10-26 02:30+0200"),
        ("2031-03-30 01:50", "in 20m x", "03-30 03:10+0200"),
        (
            "2031-01-31 08:00",
            "every month x",
            "02-28 08:00+0100, 03-31 08:00+0200, 04-30 08:00+0200",
        ),
    ] {
        assert_eq!(runs(now, line), expected, "{line}");
    }
}

#[test]
fn times_are_read_as_people_type_them() {
    for (lines, expected) in [
        (
            &["in 90m", "in 1h30m", "IN 1 Hour 30 Minutes", "in 1.5h", "add --in PT90M"][..],
            "01-06 13:30",
        ),
        (
            &["in an hour", "at 13:00", "at 1pm", "at 1 PM", "at 1:00 p.m.", "at monday 13:00"],
            "01-06 13:00",
        ),
        (
            &["at 9:00", "at 9am", "at tomorrow 9:00", "at 9:00 tomorrow", "at Tue, 09:00"],
            "01-07 09:00",
        ),
        (&["at 2031-01-07 9:00", "at 2031/1/7 9am", "at 2031-01-07T09:00:00"], "01-07 09:00"),
        (
            &["at 2031-01-07T08:00Z", "at 2031-01-07T03:00-05:00", "at \"tuesday at 9am\""],
            "01-07 09:00",
        ),
        (&["at monday 9:00", "at 9am on Monday"], "01-13 09:00"),
        (&["at midnight", "at 12am", "at 0:00"], "01-07 00:00"),
    ] {
        for line in lines {
            let read = runs("2031-01-06 12:00", &format!("{line} call home"));
            assert_eq!(read, format!("{expected}+0100"), "{line}");
        }
    }
}

#[test]
fn what_is_unclear_is_refused_with_its_cause() {
    for (line, cause) in [
        ("in 5 x", "`5` is no length of time"),
        ("in 1:30 x", "is no length of time"),
        ("in -5m x", "is no length of time"),
        ("in 9000y x", "too far ahead"),
        ("every 10ms x", "at most once a second"),
        ("at 01/02/2032 9:00 x", "is no time"),
        ("at 01/02/03 9:00 x", "is no time"),
        ("at 2031-02-01 x", "is no time"),
        ("at 9 x", "is no time"),
        ("at today 9:00 x", "has passed: it is Mon 2031-01-06 12:00 CET now"),
        ("'0 0 30 2 *' x", "never comes"),
        ("'61 * * * *' x", "is no cron expression"),
        ("soon", "try /cron in 5m"),
    ] {
        let error = rule(&berlin("2031-01-06 12:00"), line).unwrap_err();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_number_of_missed_runs_leads_to_the_next_on_the_grid(
        count in 1..40i64,
        unit in "(h|d|w|mo)",
        hours in 0..20_000i64,
    ) {
        let (start, period) = (berlin("2031-01-31 02:30"), span(&format!("{count}{unit}")).unwrap());
        let (rule, _) = rule(&start, &format!("every {count}{unit} x")).unwrap();
        let now = start.checked_add(Span::new().hours(hours)).unwrap();
        let grid = (1..).map(|run| start.checked_add(period.checked_mul(run).unwrap()).unwrap());
        let expected = grid.map(|it| it.timestamp()).find(|it| *it > now.timestamp());
        prop_assert_eq!(rule.next(&now), expected);
    }

    #[test]
    fn no_line_panics(line in "(in|at|every|cron|add|remove|) ?(\\PC{0,12}|[0-9:tapmh '\"*/-]{0,24})") {
        let _ = rule(&berlin("2031-01-06 12:00"), &line);
    }

    #[test]
    fn each_run_of_a_job_that_is_accepted_is_later_than_the_last(
        line in prop_oneof![
            "'((\\*|\\*/[0-9]{1,2}|[0-5]?[0-9]|[1-7]([-,/#][1-7L])?|[1-3]?[0-9][LW]|L|LW|\\?|MON|FEB) ){2}(\\* |[1-7L] |[1-3]?[0-9]W |L-?[0-9W] ){1,2}(\\*|[1-7]([-,/#+][0-7L])?|[0-7]L) ?\\*?' x",
            "(in|every) [0-9]{1,12}(\\.[0-9])?(ns|ms|s|m|h|d|w|mo|y)( [0-9]{1,3}[smh])?( at [0-2]?[0-9]:30)? x",
            "at (today |monday |-?[0-9]{4}-[01][0-9]-[0-3][0-9][ T]|9999-12-3[01] )?[0-2]?[0-9](:[0-6][0-9]){0,2}(pm|Z|\\+2[0-9]:00)? x",
        ],
        start in "(2031-03-30 01:59|2031-10-26 02:30|2032-02-29 23:59|2031-12-31 23:59)",
    ) {
        let mut now = berlin(&start);
        let Ok((rule, first)) = rule(&now, &line) else { return Ok(()) };
        let mut run = Some(first);
        for _ in 0..3 {
            let Some(time) = run else { break };
            prop_assert!(time > now.timestamp(), "{time} after {now}");
            now = time.to_zoned_datetime(now.time_zone().clone());
            run = rule.next(&now);
        }
    }
}
