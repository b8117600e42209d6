-- One wide table of made-up page views, in DuckDB's SQL. The variable n is its number of rows.

-- macros: Numbers that depend only on a row and a salt
CREATE MACRO pick(i, salt, n) AS CAST(hash(i * 64 + salt) % CAST(greatest(n, 1) AS UBIGINT) AS BIGINT);
CREATE MACRO chance(i, salt) AS pick(i, salt, 1000000007) / 1000000007;
CREATE MACRO skewed(i, salt, n) AS CAST(floor(pow(n, chance(i, salt))) AS BIGINT);
CREATE MACRO word(i, salt) AS [
    'news', 'shop', 'video', 'search', 'weather', 'garden', 'recipe', 'football', 'travel', 'forum',
    'погода', 'новости', 'купить', 'größe', 'café', '天気', 'ニュース', '新闻', 'أخبار', 'ειδήσεις'
][1 + pick(i, salt, 20)];
CREATE MACRO address(page) AS concat(
    IF(page % 3 = 0, 'http://www.', 'https://'), 'site', skewed(page, 1, 200000), '.example/',
    word(page, 2), '/', word(page, 3), '/', page,
    IF(page % 4 = 0, '?session=' || md5(CAST(page AS VARCHAR)), ''));

-- events: Few pages, phrases and users make most of the views
SELECT i AS id, CAST(hash(visitor) >> 1 AS BIGINT) AS visitor,
    TIMESTAMP '2025-03-01' + to_seconds(i * 2592000 // getvariable('n') + pick(i, 9, 600)) AS seen,
    DATE '2025-03-01' + CAST(i * 30 // getvariable('n') AS INT) AS day,
    CAST(skewed(i // 500, 10, 6000) AS INT) AS counter, CAST(skewed(visitor, 11, 4000) AS INT) AS region,
    address(page) AS url, IF(pick(i, 12, 10) < 3, '', address(skewed(i, 13, getvariable('n') / 4))) AS referrer,
    concat_ws(' ', word(page, 4), word(page, 5), '—', word(page, 6), page % 9973) AS title,
    IF(pick(i, 14, 100) < 86, '', concat_ws(' ', word(phrase, 7), word(phrase, 8), phrase)) AS phrase,
    CAST(IF(pick(i, 15, 100) < 97, 0, skewed(i, 16, 30)) AS SMALLINT) AS campaign,
    IF(pick(visitor, 17, 10) < 8, '', 'phone ' || skewed(visitor, 18, 150)) AS device,
    CAST([1920, 1366, 1536, 390, 2560, 1280][1 + pick(visitor, 19, 6)] AS SMALLINT) AS width,
    CAST(pick(visitor, 20, 2147483647) AS INT) AS address, pick(i, 21, 12) = 0 AS is_reload,
    CAST(skewed(i, 22, 20000) AS INT) AS load_time, CAST(pick(i, 23, 5000) AS INT) AS scrolled,
    word(visitor, 24) AS interest, CAST(pick(visitor, 25, 80) AS TINYINT) AS age,
    round(chance(i, 26) * 90, 2) AS price, CAST(hash(page) >> 1 AS BIGINT) AS page_hash
FROM (
    SELECT range AS i, skewed(range // 3, 30, getvariable('n')) AS visitor,
        skewed(range, 31, getvariable('n') * 4) AS page, skewed(range, 32, getvariable('n')) AS phrase
    FROM range(getvariable('n')))
