PRAGMA auto_vacuum = 0;
PRAGMA journal_mode = wal;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE agents (id INTEGER PRIMARY KEY, parent INTEGER, context TEXT, tools TEXT);
INSERT INTO "agents" VALUES(0,NULL,'<<context.py as sql>>','<<tools.py as sql>>');
INSERT INTO "agents" VALUES(1,0,'<<context.py as sql>>SYSTEM_PROMPT += '' Mind the sign. 118006536''
','<<tools.py as sql>>');
CREATE TABLE calls (id INTEGER PRIMARY KEY, dollars REAL, settled INTEGER);
INSERT INTO "calls" VALUES(1,0.000165,1);
INSERT INTO "calls" VALUES(2,0.000127,1);
INSERT INTO "calls" VALUES(3,0.000164,1);
INSERT INTO "calls" VALUES(4,9.4e-05,1);
INSERT INTO "calls" VALUES(5,0.000126,1);
INSERT INTO "calls" VALUES(6,0.0031,1);
INSERT INTO "calls" VALUES(7,0.003119,1);
INSERT INTO "calls" VALUES(8,0.000172,1);
INSERT INTO "calls" VALUES(9,0.000133,1);
INSERT INTO "calls" VALUES(10,0.000171,1);
INSERT INTO "calls" VALUES(11,0.000133,1);
INSERT INTO "calls" VALUES(12,9.5e-05,1);
INSERT INTO "calls" VALUES(13,0.000171,1);
INSERT INTO "calls" VALUES(14,0.000133,1);
INSERT INTO "calls" VALUES(15,1.24960000000124971109e-02,0);
INSERT INTO "calls" VALUES(16,1.25220000000125231132e-02,0);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY, parent INTEGER, child INTEGER, mode TEXT, target TEXT, rejection TEXT,
    diagnosis TEXT, change TEXT, expectation TEXT, restored TEXT, diff TEXT,
    tokens INTEGER, dollars REAL, seconds REAL
);
INSERT INTO "edits" VALUES(1,0,1,'agentic','','','signs are missed','remind it of signs','more passes','','--- a/context.py
+++ b/context.py
@@ -128,3 +128,4 @@
 
 def _text(path: Path) -> str:
     return path.read_text("utf-8-sig", "surrogateescape")
+SYSTEM_PROMPT += '' Mind the sign. 118006536''
',6035,0.006219,2.66789630002222111215e-02);
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO "facts" VALUES('stage','"search"');
INSERT INTO "facts" VALUES('model','"ollama/scripted"');
INSERT INTO "facts" VALUES('editor_model','"ollama/scripted"');
INSERT INTO "facts" VALUES('origin','"seed"');
INSERT INTO "facts" VALUES('seed','{"context.py": "<<context.py as json in sql>>", "tools.py": "<<tools.py as json in sql>>"}');
INSERT INTO "facts" VALUES('standing_caps','{"budget": 540, "max_cost": 7.0, "max_hours": 10}');
INSERT INTO "facts" VALUES('editor','null');
INSERT INTO "facts" VALUES('folders','["<<root>>/tasks"]');
INSERT INTO "facts" VALUES('generations','null');
INSERT INTO "facts" VALUES('id','"20270102-192313-650c"');
INSERT INTO "facts" VALUES('started','1798917793.0369265');
INSERT INTO "facts" VALUES('left_out','{}');
INSERT INTO "facts" VALUES('budget_source','""');
INSERT INTO "facts" VALUES('settings','{"max_steps": 30, "max_tokens": 400000, "max_reply_tokens": 8192, "max_rounds": 0, "trial_seconds": 150.0, "memory_mb": 2048, "processes": 256, "file_mb": 64, "disk_mb": 1024, "model": "ollama/scripted", "base_url": "<<url>>", "window": null, "price": [1.0, 5.0], "editor_model": null, "editor_base_url": null, "editor_price": null, "policy": "clade", "objective": "pass", "editor": "stable", "edit_mode": "auto", "budget": 20, "n_per_eval": 5, "verdict_repeats": 1, "max_cost": 7.0, "max_hours": 10.0, "workers": 2, "scheduler": null, "seed": 0, "sandbox": "auto", "engine": "auto", "readable": [], "backoff_seconds": 1.0, "patience_seconds": 60.0, "stall_seconds": null}');
INSERT INTO "facts" VALUES('seconds','4.15906863500004');
INSERT INTO "facts" VALUES('standings','[[0.7564532472827817, 0.6032293793929057], [0.7662592469762907, 0.6155251378065726]]');
INSERT INTO "facts" VALUES('leader','1');
CREATE TABLE progress (spent INTEGER PRIMARY KEY, dollars REAL, leader INTEGER, bound REAL);
INSERT INTO "progress" VALUES(1,0.000292,0,5.55833572302069534032e-01);
INSERT INTO "progress" VALUES(9,7.50400000000000112071e-03,0,6.17458210595342338322e-01);
INSERT INTO "progress" VALUES(12,0.007903,1,6.15525137806572586463e-01);
CREATE TABLE tasks (name TEXT PRIMARY KEY, family TEXT, split TEXT, digest TEXT);
INSERT INTO "tasks" VALUES('holdout-0','holdout-0','holdout','4075f99d80a636542093fd673f91ab41953186012c81ec17517d2fa91f41fcc2');
INSERT INTO "tasks" VALUES('holdout-1','holdout-1','holdout','0dce3008d6f3bc354cc9160df99a5a690e7b7b629ac0b9e371163ca186a4a898');
INSERT INTO "tasks" VALUES('sealed-0','sealed-0','sealed','441d84a2f04a5504ef3f3b736d432ab22c1e24ab0b20a9c84fe8ced120da33af');
INSERT INTO "tasks" VALUES('sealed-1','sealed-1','sealed','86b7cf009c928b78bab1b1ad59ced9c66d757df3619cbce590d8dc9f218275a7');
INSERT INTO "tasks" VALUES('sealed-2','sealed-2','sealed','031baad83f285a61181fac13dd98bbbe8a1c050231fccd27a27d8c4156306bcd');
INSERT INTO "tasks" VALUES('sealed-3','sealed-3','sealed','cf60014de48575df97782dac58a58bfa1e4c045f18a974a57023fec7f06443a6');
INSERT INTO "tasks" VALUES('sealed-4','sealed-4','sealed','d23ccfd38dc6e91a5022d65fad41437bb8e1bcc2be94fe7b22056989e3ffcca0');
INSERT INTO "tasks" VALUES('sealed-5','sealed-5','sealed','c2d80acc097c58c27b0bd5ab5abd654065472ad5a8e25239d341c2fb58c468ad');
INSERT INTO "tasks" VALUES('sealed-6','sealed-6','sealed','de186c9afa27adbab3b1abe46202678f28565645d4c68bcb1c9b90a68cd8ca13');
INSERT INTO "tasks" VALUES('sealed-7','sealed-7','sealed','89e6c86d0b68b91fe7a429d9c0746e45d1395c44ffd67ec5e53e398125d80d8b');
INSERT INTO "tasks" VALUES('train-0','train-0','train','da47acc6707eb697b81eed63c398b20555578e3e0f4be0157f92de3f8f6301d3');
INSERT INTO "tasks" VALUES('train-1','train-1','train','a8bbfc79076701952de573e209100286b4e64761802813a4c756ac9debcdf336');
CREATE TABLE trials (
    id INTEGER PRIMARY KEY, agent INTEGER, task TEXT, split TEXT, phase TEXT, opening INTEGER, repeat INTEGER,
    outcome TEXT, score REAL, cause TEXT, detail TEXT,
    steps INTEGER, tokens INTEGER, dollars REAL, seconds REAL
);
INSERT INTO "trials" VALUES(1,0,'holdout-0','holdout','search',0,0,'pass',1.0,'','',2,220,0.000292,1.25628227999868613551e-01);
INSERT INTO "trials" VALUES(2,0,'train-1','train','search',0,0,'fail',0.0,'never edited','test_calc.py::test_add failed',1,86,9.4e-05,1.20904011000220634741e-01);
INSERT INTO "trials" VALUES(3,0,'train-0','train','search',0,0,'pass',1.0,'','',2,218,0.00029,1.52785655999650771263e-01);
INSERT INTO "trials" VALUES(4,1,'holdout-0','holdout','search',0,0,'pass',1.0,'','',2,233,3.05000000000000041043e-04,8.52616439997291308827e-02);
INSERT INTO "trials" VALUES(5,1,'holdout-1','holdout','search',0,0,'pass',1.0,'','',2,232,0.000304,1.63337601000421273056e-01);
INSERT INTO "trials" VALUES(6,1,'holdout-1','holdout','search',0,0,'pass',1.0,'','',2,232,0.000304,1.17852185000401732395e-01);
INSERT INTO "trials" VALUES(7,0,'holdout-1','holdout','search',0,0,'fail',0.0,'never edited','test_calc.py::test_add failed',1,87,9.5e-05,1.47195784000132334767e-01);
COMMIT;
