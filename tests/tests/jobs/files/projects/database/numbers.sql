create table numbers as select generate_series(1, 1000) as n;
